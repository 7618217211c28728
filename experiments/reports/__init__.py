"""From run folders to one page: records, statistics, figures and tables."""
