#!/usr/bin/env bats
# Requests to a bucket, judged by strict_s3.py. with-libcurl runs this again for other versions of libcurl.
load common

use_credentials() {
  unset "${!AWS_@}"
  export AWS_CONFIG_FILE=none AWS_SHARED_CREDENTIALS_FILE=none AWS_REGION=eu-north-1
  export AWS_ACCESS_KEY_ID=hidden-id AWS_SECRET_ACCESS_KEY=hidden/secret+key AWS_SESSION_TOKEN='hidden/session+token=='
}

# Starts an empty s3://bucket, which logs to "requests".
serve_bucket() {
  local port
  port=$(free_port)
  use_credentials
  start python3 "$TESTS/strict_s3.py" "$port" "$WORK/requests" "$@"
  eventually bash -c "exec 5<>/dev/tcp/127.0.0.1/$port"
  export AWS_ENDPOINT_URL=http://127.0.0.1:$port
}

# Takes a store through listings of several pages, uploads, ranges and deletions.
exercise_store() {
  local name
  for name in 1 2 3 4 5; do
    files "src/$name=$name"
    sfpack s.sf -C src "$name" --data "$1"
  done
  sfstream pull reader.sf --data "$1"
  holds_tree reader.sf src
  sfcompact s.sf -q --keep 0 --grace 0
  sfcheck s.sf -q
  holds_tree s.sf src
  grep -q 'continuation-token=%2B%2B%2B%2B%2F%2F%2F%2F[^&]*%3D%3D&' requests
  grep -q '"status": 204' requests
}

@test "the libcurl that is loaded is the one under test" {
  serve_bucket
  sfpack s.sf -T /dev/null --data s3://bucket
  agent=$(jq -r .agent requests | sort -u)
  echo "# $agent" >&3
  [[ $agent =~ ^sftools\ libcurl/${SFTOOLS_LIBCURL_VERSION:-[0-9.]+}$ ]]
}

@test "signatures hold for any prefix, over listings with Amazon's tokens" {
  serve_bucket
  exercise_store "s3://bucket/a b+c%2B/é&=?#*'~;:@,"
}

@test "an endpoint may have a path, however it is spelt" {
  serve_bucket --path '/s3 gate/é+~'
  server=$AWS_ENDPOINT_URL
  AWS_ENDPOINT_URL="$server/s3 gate/é+~/" exercise_store s3://bucket
  AWS_ENDPOINT_URL="$server/s3%20gate/%c3%a9%2b%7E" prints 1 sfcat s.sf 1
}

@test "each attempt is signed anew" {
  serve_bucket --stall
  sfpack s.sf -T /dev/null --data s3://bucket
  jq -es '.[0].status == 503 and .[1].target == .[0].target and .[1].date > .[0].date' requests
}

@test "a wrong clock is named as the cause" {
  serve_bucket --clock 3600
  fails 3 "RequestTimeTooSkewed; this machine's clock is 60 minutes behind" sfpack s.sf -T /dev/null --data s3://bucket
  serve_bucket --clock -1200
  fails 3 "clock is 20 minutes ahead of the server's" sfpack s.sf -T /dev/null --data s3://bucket
}

@test "a refusal gives its code, and none of the credentials that the server quotes" {
  serve_bucket
  AWS_SECRET_ACCESS_KEY=hidden-other fails 3 "403 SignatureDoesNotMatch" sfpack s.sf -T /dev/null --data s3://bucket
  run ! grep -e hidden -e clock .stderr
  AWS_SESSION_TOKEN=hidden-other fails 3 "400 InvalidToken" sfpack s.sf -T /dev/null --data s3://bucket
  run ! grep hidden .stderr
  fails 3 "404 NoSuchBucket" sfpack s.sf -T /dev/null --data s3://other
  run ! grep hidden .stderr
}

# Moves the keys out of the variables, to a helper that gives the token in "token" and counts its calls.
use_helper() {
  cat >'my helper' <<HELPER
#!/bin/sh
echo "\$1" >>$WORK/calls
[ ! -e $WORK/broken ] || exit 7
printf '{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "%s", "SessionToken": "%s", "Expiration": "%s"}' \
  $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY "\$(cat $WORK/token)" "\$(TZ=XXX+5 date -d '$1' +%FT%T.%3N%:z)"
HELPER
  chmod +x 'my helper'
  printf '[profile "my job"]\ncredential_process: "%s/my helper" a\\ b#c\n' "$WORK" >config
  unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
  export AWS_CONFIG_FILE=config AWS_PROFILE='my job'
}

# Serves a bucket with one file, whose token can be changed.
expiring_bucket() {
  echo hidden-1 >token
  serve_bucket --token-file token
  files f=content
  AWS_SESSION_TOKEN=hidden-1 sfpack s.sf f --data s3://bucket
}

start_reader() {
  mkfifo asked
  exec 6<>asked
  start sh -c 'exec sfcat s.sf --batch <asked >answers 2>errors' 6>&-
  ANSWERS=0
}

reads_again() {
  echo f >&6
  eventually prints $((++ANSWERS)) grep -c content answers
}

@test "a credential_process is asked once, and again when the server says that its keys have expired" {
  expiring_bucket
  use_helper '1 hour'
  start_reader
  reads_again
  prints 'a b#c' cat calls
  echo hidden-2 >token
  reads_again
  prints 2 wc -l <calls
  run ! grep -a hidden s.sf errors
}

@test "a mount in the background finds a relative credential_process again" {
  needs_fuse
  expiring_bucket
  use_helper '1 hour'
  sed -i "s|$WORK/|./|" config
  sfmount s.sf mnt
  echo hidden-2 >token
  prints content cat mnt/f
}

@test "keys are renewed before they expire, and a helper that fails costs nothing while they last" {
  expiring_bucket
  use_helper '6 seconds'
  start_reader
  reads_again
  touch broken
  sleep 3.2
  reads_again
  prints 2 wc -l <calls
  rm broken
  echo hidden-2 >token
  sleep 2
  reads_again
  run ! grep '"status": 400' requests
}

@test "a credentials file is read again when its keys have expired, and keys that stay expired are an error" {
  expiring_bucket
  keys=$(printf '[DEFAULT]\naws_access_key_id: %s\n[default]\n  AWS_Secret_Access_Key = %s' "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY")
  write_keys() { printf '%s\naws_session_token = %s\n' "$keys" "$1" >keys; }
  write_keys hidden-1
  unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
  export AWS_SHARED_CREDENTIALS_FILE=keys AWS_CONFIG_FILE=$WORK
  start_reader
  reads_again
  echo hidden-2 >token
  fails 3 "ExpiredToken; the credentials have expired" sfstream pull s.sf
  write_keys hidden-2
  reads_again
}

@test "a credential_process that goes wrong is named, and its output is not" {
  expiring_bucket
  use_helper '1 hour'
  with_process() {
    printf '[profile my job]\ncredential_process = %s\n' "$2" >config
    fails 3 "credential_process failed: $1" sfcat s.sf f && ! grep hidden .stderr
  }
  with_process "absent: cannot run" "absent hidden"
  with_process "false: ended with status 1" "false hidden"
  with_process "" "echo hidden"
  with_process "yes: printed more than" "yes hidden"
  with_process "a quote is not closed" "echo 'hidden"
  with_process "its output lacks AccessKeyId" "echo '{\"Version\": 1, \"SecretAccessKey\": \"hidden\"}'"
  printf '[profile my job]\nrole_arn = arn:aws:iam::1:role/a\n' >config
  fails 3 "credential_process = aws configure export-credentials" sfcat s.sf f
}

@test "addressing_style puts the bucket in the host's name, unless that is an address" {
  printf '[default]\ns3 =\n  addressing_style = virtual\nmax_attempts = 2 # quick\n' >config
  serve_bucket --virtual
  AWS_CONFIG_FILE=config AWS_ENDPOINT_URL=${AWS_ENDPOINT_URL/127.0.0.1/localhost} exercise_store s3://bucket
  serve_bucket
  AWS_CONFIG_FILE=config sfpack t.sf src --data s3://bucket
}

@test "writers share no key that they write, and a server without conditions is named" {
  serve_bucket
  files f=1
  sfpack s.sf f --data s3://bucket
  : >requests
  for tag in {a..h}; do sfstream tag s.sf "$tag"; done
  jq -es 'map(select(.method == "PUT").target) | group_by(.) | map(length) | max < 8' requests
  serve_bucket --no-conditions
  fails 3 "does not implement If-None-Match" sfpack t.sf f --data s3://bucket
}
