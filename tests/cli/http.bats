#!/usr/bin/env bats
load common

# Publishes the working directory on $URL, and with a certificate of its own on $SECURE_URL.
serve() {
  local port secure_port
  port=$(free_port) secure_port=$(free_port)
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
    -keyout key.pem -out certificate.pem 2>/dev/null
  cat >nginx.conf <<CONFIG
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
  access_log requests;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:$port; listen 127.0.0.1:$secure_port ssl;
    ssl_certificate certificate.pem; ssl_certificate_key key.pem;
    root .;
    location /forbidden/ { return 403; }
    location /no-ranges/ { alias $WORK/; max_ranges 0; }
  }
}
CONFIG
  PATH=$PATH:/usr/sbin start nginx -p "$WORK" -c nginx.conf -e error.log
  eventually test -s nginx.pid
  URL=http://127.0.0.1:$port SECURE_URL=https://127.0.0.1:$secure_port
}

@test "a store on a web server is pulled, read, followed and checked" {
  rich_tree src
  sfpack s.sf -C src .
  serve
  sfstream pull reader.sf --data "$URL/s.sf.data"
  holds_tree reader.sf src
  : >requests
  prints hello sfcat reader.sf link
  eventually prints 1 grep -c '" 206 ' requests
  for flags in --keep=0 --snapshot; do
    noise 2000000 >src/large
    sfpack s.sf -C src .
    sfcompact s.sf -q --threshold 0 "$flags"
    prints hello sfcat reader.sf link
    sfstream pull reader.sf
    holds_tree reader.sf src --cache cache
  done
  sfcheck reader.sf -q
  sfcheck reader.sf --rebuild -q
  diff <(sfstream export reader.sf) <(sfstream export s.sf)
  fails 3 "can only be read" sfrm reader.sf link
}

@test "TLS is verified, and refusals are not absence" {
  files f=1
  sfpack s.sf f
  serve
  fails 3 "certificate" sfcat s.sf f --data "$SECURE_URL/s.sf.data"
  SSL_CERT_FILE=certificate.pem prints 1 sfcat s.sf f --data "$SECURE_URL/s.sf.data"
  fails 3 "$URL/forbidden/aggregates/0/0/1.sfa: HTTP status 403" sfcat s.sf f --data "$URL/forbidden"
  fails 3 "does not support range requests" sfcat s.sf f --data "$URL/no-ranges/s.sf.data"
  fails 4 "1.sfa is missing" sfcat s.sf f --data "$URL/absent"
}

@test "a copy without its list of checkpoints is not taken for an empty store" {
  files a=1 b=2
  for name in a b; do sfpack s.sf "$name"; done
  sfcopy s.sf copy -q
  rm copy/log/checkpoints.txt
  serve
  fails 4 "checkpoints.txt" sfls "$URL/copy"
  sfcopy s.sf copy -q
  prints "a b" sfls "$URL/copy"
}
