# Files for --web.config.file that between them have every released key and enumerated value.
# The test puts a real certificate and key, or their paths, in the place of the values `cert` and `key`.
- tls_server_config:
    cert_file: cert
    key_file: key
    client_auth_type: NoClientCert
    min_version: TLS12
    max_version: TLS12
    prefer_server_cipher_suites: true
- tls_server_config: {cert_file: cert, key_file: key, client_ca_file: cert, client_auth_type: VerifyClientCertIfGiven}
- tls_server_config: {cert: cert, key: key, client_ca: cert, client_auth_type: RequireAndVerifyClientCert}
- tls_server_config: {cert: cert, key: key, min_version: TLS13, max_version: TLS13}
- http_server_config:
    http2: false
    headers:
      Content-Security-Policy: default-src 'none'
      Strict-Transport-Security: max-age=60
      X-Content-Type-Options: nosniff
      X-Frame-Options: deny
      X-XSS-Protection: "1"
- basic_auth_users:
    prometheus: $2b$04$DgCewlnt6MVRn4jhqANBNOB.xnGFiLjbyNRN/rXhIng.OxLbS/Nn2
