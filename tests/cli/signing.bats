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
