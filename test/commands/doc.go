// Package commands tests backups, restores, secrecy and the commands that only read, against the simulator.
package commands
