#!/bin/sh
# A short tour on a throwaway server. Run it from the top of the checkout; the
# argument is the folder that `make build` wrote.
set -eu

bin=${1:?usage: examples/demo/run.sh BIN}
PATH=$(cd "$bin" && pwd):$PATH
start_seconds=120

# Nothing that is set for a real server may steer the tour towards it.
for name in $(env | sed -n 's/^\(BERTH_[A-Za-z0-9_]*\)=.*/\1/p'); do unset "$name"; done
folder=$(mktemp -d)
export HOME="$folder" XDG_CONFIG_HOME="$folder" BERTH_DATA="$folder/data"

server=
clean_up() {
  if [ -n "$server" ] && kill "$server" 2>/dev/null; then wait "$server" || :; fi
  rm -rf "$folder"
}
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM

bold= plain=
if [ -t 1 ] && [ -z "${NO_COLOR:-}" ]; then bold=$(printf '\033[1m') plain=$(printf '\033[0m'); fi
say() { printf '\n%s== %s%s\n' "$bold" "$*" "$plain"; }
show() { printf '\n$ %s\n' "$*"; }
run() { show "$@" && "$@" 2>&1; }
fail() {
  echo "The tour failed: $*. The server's log:" >&2
  cat "$folder/log" >&2
  exit 1
}

serve() {
  show berth serve "$@" '&'
  berth serve "$@" >"$folder/log" 2>&1 &
  server=$!
  deadline=$(($(date +%s) + start_seconds))
  until [ -s "$BERTH_DATA/server.url" ]; do
    kill -0 "$server" 2>/dev/null || fail "the server did not start"
    [ "$(date +%s)" -lt "$deadline" ] || fail "the server was not ready in $start_seconds seconds"
    sleep 0.1
  done
  echo "serving $(cat "$BERTH_DATA/server.url")"
}

# explain fails unless the module itself decided, since the built-in stands in for one that faults.
explain() {
  task=$1 module=$2
  run berth explain task "$task"
  choice=$(berth explain task "$task" -o json)
  case $choice in *'"fallback"'*) fail "$module did not decide" ;; esac
  printf '\nDecided by %s\n' "$module"
}

say "1. Start a server with four hosts, a WASM scorer and a Rego policy"
serve --listen 127.0.0.1:0 -f examples/demo/fleet.yaml --strategy "scorer=$bin/plugins/pack.wasm" --policy examples/policies

say "2. Place jobs. The scorer packs them, so that whole GPUs stay free"
run berth apply -f examples/demo/jobs.yaml --wait
run berth get tasks
explain serve/2 "$bin/plugins/pack.wasm"

say "3. Ask for 16 GPUs in one task. examples/policies/size.rego refuses"
if run berth apply -f examples/demo/huge.yaml; then fail "the policy let that job in"; fi

say "4. Swap the scorer while the server runs. Tasks like those of serve now spread out"
run berth strategy use scorer "$bin/plugins/spread.wasm"
run berth apply -f examples/demo/more.yaml --wait
run berth get tasks chat
explain chat/0 "$bin/plugins/spread.wasm"

say "5. Look at the fleet, and stop the server"
run berth get hosts
kill "$server"
wait "$server" || fail "the server did not stop cleanly"
server=

cat <<EOT

The server has stopped, and its temporary folder is removed. Next:
  $bin/berth serve                   run a server of your own
  $bin/berth plugin new --help       write a strategy of your own
EOT
