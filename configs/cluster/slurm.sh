#!/usr/bin/env bash
# Trains until the run is done, across time limits and preemption: sbatch slurm.sh EXP.toml
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Five minutes before the limit, the ranks are told to save and exit with 75.
#SBATCH --signal=USR1@300

status=0
srun "${TRAINHOST:-trainhost}" run "$@" || status=$?
if ((status == 75)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
