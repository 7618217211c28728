"""What is settled before the roles start: changed settings, inherited weights, room, and a trial of users' code."""
