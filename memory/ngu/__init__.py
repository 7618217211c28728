"""Never Give Up's bonus, as published."""
