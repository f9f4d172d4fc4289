#!/usr/bin/env bash
# sbatch resume.sbatch RUN.toml DIR: runs, and submits itself again until the run is finished.
#SBATCH --ntasks=64
#SBATCH --time=12:00:00
#SBATCH --signal=USR1@600
#SBATCH --requeue
set -euo pipefail
run_file=$1 directory=$2
trap exit USR1  # after `scancel --full --signal=USR1`, wait for the checkpoint and do not go on

if [ -e "$directory/run.toml" ]; then
    job=(resume "$directory")
else
    job=(run "$run_file" --out "$directory")
fi
srun argand "${job[@]}"  # bad input or a runaway ends the chain here

result=$(argand report "$directory" --json)
if ! grep -q '"finished": true' <<< "$result"; then
    sbatch "$0" "$run_file" "$directory"
fi
