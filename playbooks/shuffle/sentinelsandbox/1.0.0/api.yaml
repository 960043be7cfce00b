name: sentinelsandbox
app_version: 1.0.0
description: Replays a WAF alert's request against synthetic fixtures, and returns what it did.
contact_info:
  name: SentinelSandbox
tags:
  - WAF
  - Sandbox
categories:
  - Intel
authentication:
  required: true
  parameters:
    - name: url
      description: The connector's webhook address.
      example: "__WEBHOOK_URL__"
      required: true
      schema:
        type: string
    - name: secret
      description: The connector's signing secret, which starts with whsec_.
      required: true
      schema:
        type: string
    - name: ca_pem
      description: The PEM certificate of the gateway's CA, if it is a private one. Otherwise leave the dash.
      # Shuffle's form refuses an empty field that has no default, whatever `required` says.
      value: "-"
      required: false
      multiline: true
      schema:
        type: string
actions:
  - name: verify_alert
    description: Signs and sends the trigger's input, untouched by variables or Liquid, and waits for its verdict.
    parameters:
      - name: wait_seconds
        description: How long to wait, from 0 to 20. After that the state is queued, with a receipt.
        example: "20"
        required: false
        schema:
          type: string
    returns:
      schema:
        type: string
      example: '{"success": true, "state": "done", "verdict": "INCONCLUSIVE", "comment": "", "receipt": "", "jobs": []}'
  - name: analyze_file
    description: Signs and sends one of Shuffle's files, and waits for the verdict of its static analysis.
    parameters:
      - name: file_id
        description: The file's id in Shuffle.
        required: true
        schema:
          type: string
      - name: consent
        description: Why you may submit it, such as a case number. It is kept with the report.
        required: true
        schema:
          type: string
      - name: password
        description: For an encrypted archive or PDF.
        required: false
        schema:
          type: string
    returns:
      schema:
        type: string
      example: '{"success": true, "state": "done", "verdict": "FILE_FINDINGS", "comment": "", "receipt": "", "jobs": []}'
  - name: get_verdict
    description: Asks again about an alert or file that was still queued.
    parameters:
      - name: receipt
        description: The receipt from verify_alert or analyze_file.
        example: $verify.receipt
        required: true
        schema:
          type: string
    returns:
      schema:
        type: string
      example: '{"success": true, "state": "done", "verdict": "INCONCLUSIVE", "comment": "", "receipt": "", "jobs": []}'
