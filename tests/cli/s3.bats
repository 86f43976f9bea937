#!/usr/bin/env bats
# Run this through with-minio.
load common

# Sends the following requests through a new proxy, which logs them to "requests".
through_proxy() {
  local port
  port=$(free_port)
  SERVER=${SERVER:-$AWS_ENDPOINT_URL}
  start python3 "$TESTS/proxy.py" "$port" "${UPSTREAM:-$SERVER}" "$WORK/${LOG:-requests}" "$@"
  eventually bash -c "exec 5<>/dev/tcp/127.0.0.1/$port"
  use_endpoint "http://127.0.0.1:$port"
  : >"$WORK/${LOG:-requests}"
}

use_endpoint() { export AWS_ENDPOINT_URL=$1; }

@test "one file is one request, and a list is a few over reused connections" {
  noise_files src 3000 400
  new_store s.sf
  sfpack s.sf -C src .
  through_proxy
  sfcat s.sf f01234 | cmp - src/f01234
  prints "GET /tests/${WORK##*/}/s.sf/aggregates/0/0/1.sfa" cut -d' ' -f1,2 requests
  sfls s.sf -Rl >/dev/null
  sfls s.sf | shuf | sfcat s.sf -T - >/dev/null
  holds_tree s.sf src
  (($(wc -l <requests) <= 6))
  : >requests
  sfpack s.sf src/f00000
  (($(cut -d' ' -f3 requests | sort -u | wc -l) * 3 < $(wc -l <requests)))
}

@test "a cache makes the second pass local, stays within its size, and heals" {
  noise_files src 600 10000
  new_store s.sf
  sfpack s.sf -C src .
  through_proxy
  start holds_tree s.sf src --cache cache
  holds_tree s.sf src --cache cache
  wait "$!"
  : >requests
  holds_tree s.sf src --cache cache
  [[ ! -s requests ]]
  prints 2 wc -l < <(find cache -type f)
  flip_byte cache/*/*.0 100000
  truncate -s 4M cache/*/*.0
  holds_tree s.sf src --cache cache
  holds_tree s.sf src --cache cache
  : >requests
  holds_tree s.sf src --cache cache
  [[ ! -s requests ]]
  holds_tree s.sf src --cache small --cache-size 3M
  (($(cat small/*/*.0 | wc -c) <= 3 << 20))
}

@test "errors, resets, short bodies and lost replies lose nothing" {
  rich_tree src
  through_proxy mixed
  new_store s.sf
  sfpack s.sf -C src . --tag v1
  sfrm s.sf large
  sfcompact s.sf -q --keep 0
  holds_tree s.sf src --at v1
  prints "500 503 lost-reply none reset short" sort -u <(cut -d' ' -f4 requests)
  use_endpoint "$SERVER"
  prints "pack remove compact" cut -f3 <(sfls s.sf --history)
  sfcheck s.sf -q
}

@test "retries are bounded, and a refusal or a broken listing is never taken for absence" {
  files f=1
  new_store s.sf
  sfpack s.sf f
  data=$(data_of s.sf)
  through_proxy 503
  AWS_MAX_ATTEMPTS=3 fails 3 "$data/aggregates/0/0/1.sfa: HTTP status 503 (3 attempts)" sfcat s.sf f
  prints 3 wc -l <requests
  for status in 403 404; do
    through_proxy "$status"
    fails 3 "HTTP status $status" sfcat s.sf f
    fails 3 "HTTP status $status" sfpack new.sf f --data "$data"
    run ! grep PUT requests
  done
  through_proxy cut-listing
  fails 3 "listing is malformed" sfcompact s.sf --grace 0
  grep -q list-type requests
  run ! grep DELETE requests
  fails 3 NoSuchBucket sfpack new.sf f --data s3://no-such-bucket/x
}

@test "a server that ignores the condition is refused for writing" {
  files f=1
  new_store s.sf
  sfpack s.sf f
  through_proxy ignore-condition
  fails 3 "ignores If-None-Match" sfrm s.sf f
  prints 1 sfcat s.sf f
}

@test "credentials come from profiles, and reach no bundle, message or other host" {
  files f=1
  printf '\xef\xbb\xbf[other]\r\naws_access_key_id = wrong\r\n[work]\r\naws_access_key_id=%s\r\naws_secret_access_key = %s\r\n' \
    "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" >credentials
  printf '[profile work]\nregion = us-east-1\nservices = local\n[services local]\ns3 =\n  endpoint_url = %s\n' "$AWS_ENDPOINT_URL" >config
  with_profile() {
    env -u AWS_ACCESS_KEY_ID -u AWS_SECRET_ACCESS_KEY -u AWS_ENDPOINT_URL AWS_CONFIG_FILE=config AWS_SHARED_CREDENTIALS_FILE=credentials AWS_PROFILE="$1" "${@:2}"
  }
  with_profile work sfpack s.sf f --data "$SFTOOLS_TEST_S3/${WORK##*/} +%é"
  run ! grep -a -e "$AWS_SECRET_ACCESS_KEY" -e "$AWS_ACCESS_KEY_ID" -e 127.0.0.1 s.sf
  fails 3 'profile "absent"' with_profile absent sfcat s.sf f
  AWS_SECRET_ACCESS_KEY=wrong-secret fails 3 SignatureDoesNotMatch sfcat s.sf f
  run ! grep wrong- .stderr
  AWS_SESSION_TOKEN=wrong-token fails 3 "HTTP status 40" sfcat s.sf f
  run ! grep wrong- .stderr
  for url in s3://key:hunter2@tests/x s3://key:12/hunter2@tests/x s3://key:/hunter2@tests http://127.0.0.1:{a,a:9,9}/hunter2@127.0.0.1; do
    fails 2 "cannot hold a user name" sfpack t.sf f --data "$url"
    run ! grep hunter2 .stderr
  done
  LOG=elsewhere through_proxy
  other=$AWS_ENDPOINT_URL
  UPSTREAM=$other through_proxy redirect
  fails 3 "HTTP status 307" sfcat s.sf f
  [[ ! -s elsewhere ]]
  fails 3 "HTTP status 403" sfcat s.sf f --data "$other/tests/x"
  grep -q GET elsewhere
  run ! grep signed elsewhere
}

@test "a public bucket needs no credentials" {
  files f=public
  bucket=public-$RANDOM
  "$TESTS/s3-request" PUT "$bucket"
  "$TESTS/s3-request" PUT "$bucket?policy=" -H 'Content-Type: application/json' -d '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
    "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::'"$bucket"'", "arn:aws:s3:::'"$bucket"'/*"]}]}'
  sfpack s.sf f --data "s3://$bucket"
  anonymous() { env -u AWS_ACCESS_KEY_ID -u AWS_SECRET_ACCESS_KEY "$@"; }
  anonymous sfstream pull reader.sf --data "s3://$bucket/"
  prints public anonymous sfcat reader.sf f
  fails 3 "no AWS credentials" anonymous sfrm reader.sf f
  # As a web location it carries no credentials, and so may be redirected.
  through_proxy redirect
  prints public sfcat reader.sf f --data "$AWS_ENDPOINT_URL/$bucket"
  grep -q redirect requests
}

@test "a bucket that may not be listed is followed over plain HTTP, until it closes" {
  [[ $SFTOOLS_TEST_SERVER == minio ]] || skip "the proxy stands in for Amazon here, so one server is enough"
  files a=1 b=2
  bucket=readable-$RANDOM
  "$TESTS/s3-request" PUT "$bucket"
  "$TESTS/s3-request" PUT "$bucket?policy=" -H 'Content-Type: application/json' -d '{"Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject"], "Resource": ["arn:aws:s3:::'"$bucket"'/*"]}]}'
  sfpack "s3://$bucket" a
  through_proxy hide-absence
  web=$AWS_ENDPOINT_URL/$bucket
  use_endpoint "$SERVER"
  sfstream pull reader.sf --data "$web"
  sfpack "s3://$bucket" b
  sfcompact "s3://$bucket" -q
  prints 1 sfcat reader.sf a
  prints "a b" sfls "$web"
  sfcopy "$web" copy -q
  sfcheck copy -q
  "$TESTS/s3-request" DELETE "$bucket?policy="
  fails 3 "HTTP status 403" sfstream pull reader.sf
}

requests_of() { : >requests && "$@" >/dev/null && wc -l <requests; }

@test "pulls, commits and copies take few requests" {
  at=$SFTOOLS_TEST_S3/${WORK##*/}
  for number in {1..40}; do
    files "f=$number"
    sfpack s.sf f --data "$at"
  done
  through_proxy
  (($(requests_of sfstream pull first.sf --data "$at") <= 45))
  files f=new g=7
  (($(requests_of sfpack s.sf f) <= 8))
  sfcompact s.sf -q
  (($(requests_of sfstream pull second.sf --data "$at") <= 8))
  prints 1 jq .duplicate_bytes <(sfpack s.sf g --json)
  sfls "$at"
  files f=newer
  (($(requests_of sfpack "$at" f) <= 9))
  sfcopy "$at" "$at-copy" -q
  (($(requests_of sfcopy "$at" "$at-copy") <= 10))
}

# bats test_tags=one-server
@test "shuffled reads fetch each byte about once, and reads in a row are fetched ahead" {
  noise_files src 20000 300
  new_store s.sf
  sfpack s.sf -C src .
  through_proxy
  sfls s.sf | shuf >list
  sfcat s.sf -T list | cmp - <(cd src && xargs cat <../list)
  (($(awk '{ sum += $NF } END { print sum }' <requests.bytes) < 20000 * 332 * 11 / 10))
  : >requests
  coproc sfcat s.sf --batch
  for number in $(seq -w 00000 02999); do
    echo "f$number" >&"${COPROC[1]}"
    read -r -u "${COPROC[0]}" size
    dd bs=$((size + 1)) count=1 iflag=fullblock status=none of=answer <&"${COPROC[0]}"
  done
  kill "$COPROC_PID"
  cmp -n 300 answer src/f02999
  (($(wc -l <requests) < 30))
}

# bats test_tags=one-server
@test "a large transaction commits beside a stream of small ones" {
  not_under_sanitizer "it is slow there"
  at=$SFTOOLS_TEST_S3/${WORK##*/}
  python3 -c 'import sys, tarfile
for n in range(150000): sys.stdout.buffer.write(tarfile.TarInfo(f"d/{n}").tobuf())
sys.stdout.buffer.write(bytes(1024))' | sfpack big.sf --archive - --data "$at"
  cp big.sf small.sf
  start bash -ec 'until [[ -e stop ]]; do date +%N >f; sfpack small.sf f; done'
  writer=$!
  eventually sfcat small.sf f
  sfmv big.sf d e --wait 5
  touch stop
  wait "$writer"
  prints "e f" sfls "$at"
  run ! grep hold- <("$TESTS/s3-request" GET "tests?list-type=2&prefix=${WORK##*/}%2Flog%2F")
}

# bats test_tags=one-server
@test "a dead writer's request to hold back is obeyed for a moment, as --wait allows" {
  files f=1
  new_store s.sf
  at=$(data_of s.sf)
  "$TESTS/s3-request" PUT "${at#s3://}/log/segments/hold-0-dead-$(date +%s)" -H 'Content-Type: text/plain' -d x
  fails 75 "holds the store for a large commit" sfpack s.sf f --wait 0.2
  sfpack s.sf f
  sfrm s.sf f --wait 0
}

@test "eight writers with their own bundles run beside a compactor" {
  python3 "$TESTS/crowd.py" --rounds 3 --data "$SFTOOLS_TEST_S3/${WORK##*/}"
}

@test "a bucket of plain objects joins a union view, over several pages of listing" {
  noise_files 'src/many/a b+%2Bé' 1100 10
  files 'src/a b+c=spaced' src/many.x=beside
  bucket=$SFTOOLS_TEST_S3/${WORK##*/}
  rclone -q --config /dev/null copy src ":s3,provider=Minio,env_auth,endpoint='$AWS_ENDPOINT_URL':${bucket#s3://}" --transfers 16
  sfstream scan "$bucket" >first
  sfstream import view.sf --prefix objects --origin "$bucket" first
  sfcat view.sf --extract out
  diff -r src out/objects
  "$TESTS/s3-request" PUT "${bucket#s3://}/many.x" -H 'Content-Type: text/plain' -d BESIDE
  fails 4 "has changed at its origin" sfcat view.sf objects/many.x
  sfstream scan "$bucket" --against first | tee second | sfstream import view.sf --prefix objects
  prints update jq -r .op second
  prints BESIDE sfcat view.sf objects/many.x
}

@test "the manual's recipes for buckets work" {
  "$TESTS/s3-request" PUT datasets
  python3 "$TESTS/manual.py" examples "$ROOT"/man/*.md --needing s3
  "$TESTS/s3-request" PUT troubled
  sed 's|s3://datasets|s3://troubled/$$|g; s|seq 0 15|seq 0 1|' "$ROOT"/man/*.md >troubled.md
  python3 "$TESTS/troubled_examples.py" troubled.md --kind "sh s3"
}
