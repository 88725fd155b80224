"""StatefulSets: pods with lasting names and volumes, started, stopped and updated in order."""
