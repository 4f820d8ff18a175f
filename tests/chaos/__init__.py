"""A seeded, bounded run that kills real processes under load, then checks that nothing was lost."""
