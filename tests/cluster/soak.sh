# shellcheck shell=bash
# Shared by the phases of scripts/soak, whose first two arguments are their seconds and the seed.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

seed=$2
RANDOM=$seed
dir=$(mktemp -d)
finish() {
  local status=$? running
  mapfile -t running < <(jobs -pr)
  kill -KILL "${running[@]}" 2>/dev/null || true
  wait 2>/dev/null
  if ((status == 0)); then
    rm -rf "$dir"
  else
    echo "Failed with --seed $seed. The data, any journals and server.log are in $dir" >&2
  fi
  exit "$status"
}
trap finish EXIT
trap 'exit 1' HUP INT TERM

# start_server FLAG... sets `server` to its process, and points the clients at it.
start_server() {
  local more
  read -ra more <<<"${SERVER_FLAGS:-}"
  : >"$dir/server.log"
  baton-server --data-dir "$dir/data" --listen 127.0.0.1:0 "$@" "${more[@]}" 2>"$dir/server.log" &
  server=$!
  await_address "$server" "$dir/server.log" || die "the server did not start: $(<"$dir/server.log")"
  export BATON_ADDRESS=$address
}

# Prints the named figures of the server, with tabs between them.
figures() {
  baton --json status |
    jq -r '[.[$ARGS.positional[]] // error("a figure is missing")] | @tsv' --args "$@"
}
