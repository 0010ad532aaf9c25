#!/bin/sh
# A job that asks for spare nodes, tests them all, and runs on the best:
#
#   sbatch --nodes=66 preflight.sbatch ./train.sh [ARGUMENTS]
#
# Copy it and add what your job needs, such as --gres or --ntasks-per-node. SPARES and WITHIN may come from the
# environment. A job that has too few fit nodes ends at once with status 1, and its output says why.
#
#SBATCH --job-name=preflight
#SBATCH --exclusive
set -eu
PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin
wanted=$((SLURM_JOB_NUM_NODES - ${SPARES:-2}))
nodes=$("${FLEETVET:-fleetvet}" preflight --within "${WITHIN:-2m}" --pick "$wanted")

# These count the tasks of all of the job's nodes.
unset SLURM_NTASKS SLURM_NPROCS
exec srun --nodes="$wanted" --nodelist="$nodes" "$@"
