"""The input alarms on real streams: how many they raise, and how many planted faults they name."""
