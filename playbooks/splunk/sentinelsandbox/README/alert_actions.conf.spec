[sentinelsandbox]

param.url = <string>
* The connector's webhook address. It must be HTTPS, unless its host is loopback.

param.ca_pem = <string>
* The PEM certificate of the CA that signed the gateway's certificate.
* Default: empty, which trusts the authorities of Splunk's Python, of certifi and of the system.

param._cam = <json>
* Describes the action to Enterprise Security.
