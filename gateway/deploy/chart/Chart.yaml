apiVersion: v2
name: sentinelsandbox
description: A SIEM/SOAR gateway that replays WAF alerts in throw-away pods
type: application
version: 0.2.0
appVersion: "0.2.0"
# The first release in which a container can sleep before it stops.
kubeVersion: ">=1.30.0-0"
