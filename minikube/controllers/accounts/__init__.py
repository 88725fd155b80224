"""What every namespace needs before its pods can call the API, and the roles that gather other roles."""
