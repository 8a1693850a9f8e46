"""What every other package uses: records, checks, errors, statistics and objectives."""
