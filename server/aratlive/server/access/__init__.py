"""Who may call: TLS, tokens and roles."""
