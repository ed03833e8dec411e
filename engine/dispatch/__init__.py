"""Claims due jobs, calls the apps, and saves what they answer."""
