#!/bin/sh
# The nightly controller as a batch job, for sites that allow no timer on a login node:
#
#   sbatch --partition=service nightly.sbatch [OPTIONS OF fleetvet nightly]
#
# The node that it runs on cannot be measured, so send it to one outside the fleet. The store must be on a
# file system that this node sees every night. Keep --time an hour or more above the window.
#
#SBATCH --job-name=fleetvet-nightly
#SBATCH --dependency=singleton
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=8:00:00
#SBATCH --output=fleetvet-nightly-%j.out
PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin
exec "${FLEETVET:-fleetvet}" nightly --via slurm "$@"
