"""The CEL of webhooks and admission policies. It is imported when the first expression is compiled."""
