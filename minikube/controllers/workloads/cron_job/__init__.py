"""CronJobs: a Job at each time on a schedule."""
