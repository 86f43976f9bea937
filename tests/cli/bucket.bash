# What with-minio and with-seaweedfs share.

# prepare_server PROGRAM: finds it, and sets $home, $port and the variables that lead the tools there.
prepare_server() {
  PATH="$PATH:${SFTOOLS_SERVERS:-$(dirname "$0")/../../build/servers}/bin"
  if ! command -v "$1" >/dev/null; then
    echo "Skipped the S3 tests: $1 is not installed, and there is no micromamba to install it with." >&2
    [[ -n ${SFTOOLS_NO_SKIP:-} ]] || exit 77
    exit 1
  fi
  home=$(mktemp -d "${SFTOOLS_SERVER_DIR:-${TMPDIR:-/tmp}}/sftools-$1.XXXXXX")
  leftovers=("$home")
  port=$(free_ports 1)
  unset "${!AWS_@}" http_proxy https_proxy all_proxy HTTPS_PROXY ALL_PROXY
  export AWS_ACCESS_KEY_ID=testkey AWS_SECRET_ACCESS_KEY=testsecret123 AWS_ENDPOINT_URL="http://127.0.0.1:$port"
  export AWS_CONFIG_FILE="$home/none" AWS_SHARED_CREDENTIALS_FILE="$home/none" SFTOOLS_TEST_S3=s3://tests SFTOOLS_TEST_SERVER=$1
}

free_ports() {
  python3 -c 'import socket, sys; print(*(s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]))' "$1"
}

# Runs a command once the server that was started last takes objects, and ends that server afterwards.
run_beside_server() {
  local tries=0 request
  server=$!
  trap 'kill -9 "$server"; wait "$server" 2>/dev/null || true; rm -rf "${leftovers[@]}"' EXIT
  request=$(dirname "$0")/s3-request
  until { "$request" PUT tests || true; "$request" PUT tests/ready -H 'Content-Type: text/plain' -d yes; } >/dev/null 2>&1; do
    ((++tries < 600)) || { cat "$home/log" >&2; exit 1; }
    sleep 0.1
  done
  "$@"
}
