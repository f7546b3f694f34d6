"""The database: patients, visits, trials, ratings, tokens and the audit trail."""
