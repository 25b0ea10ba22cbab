"""The programs that Reprise is compared with. Each takes the path of a job, and imports nothing of Reprise."""
