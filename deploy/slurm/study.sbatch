#!/bin/bash
# One study as a Slurm job array, each task running one shard into the same folder:
#
#   sbatch --array=1-8 deploy/slurm/study.sbatch studies/atari5.toml --dir runs/atari5
#
# The arguments go to `ngu study`. To repeat only some tasks, say how many there were: SHARDS=8 sbatch --array=3,5 ...
# Submit it from a shell in which `ngu` works. It has been run with stand-ins for Slurm, not under Slurm itself.
#
#SBATCH --job-name=ngu-study
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

task=${SLURM_ARRAY_TASK_ID:?Submit this as an array, such as sbatch --array=1-8}
if [[ -n ${SHARDS:-} ]]; then
    shard=$task/$SHARDS
else
    shard=$((task - ${SLURM_ARRAY_TASK_MIN:-1} + 1))/$SLURM_ARRAY_TASK_COUNT
fi

# TERM means pre-empted or cancelled, and Slurm decides whether the task comes back.
# USR1 means that time is nearly up, so the task asks to come back.
study='' stop='' again=''
pass_on() { stop=yes; [[ -z $study ]] || kill -TERM "$study"; }
trap pass_on TERM
trap 'again=yes; pass_on' USR1
ngu study "$@" --shard "$shard" &
study=$!
[[ -z $stop ]] || pass_on # a signal came as it started

# A signal ends `wait` early, while the runs are still saving.
while kill -0 "$study" 2>/dev/null; do wait "$study"; done
wait "$study"
status=$?

if [[ -n $again && $status == 143 ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
