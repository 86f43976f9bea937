#include "storage/http_storage.hpp"

#include "format/names.hpp"
#include "storage/url.hpp"

namespace sf {

HttpStorage::Connection HttpStorage::connect() {
  const char* ca_bundle = std::getenv("SSL_CERT_FILE");
  return {location_, {.ca_bundle = ca_bundle != nullptr ? ca_bundle : "", .follows_redirects = true}};
}

HttpClient& HttpStorage::client() {
  const std::lock_guard lock{mutex_};
  if (client_) return *client_;
  Connection connection = connect();
  url_ = std::move(connection.url);
  return client_.emplace(std::move(connection.options));
}

HttpRequest HttpStorage::request_for(const std::string& name) {
  client();
  return {.url = concat(url_, '/', url_encode(name, true)), .name = describe(name)};
}

std::string HttpStorage::unquoted(std::string_view etag) {
  std::string plain{etag};
  std::erase(plain, '"');
  return plain;
}

void HttpStorage::expect_absent(const std::string& name, const HttpResponse& response) {
  if (response.status == 404 || response.status == 410) return;
  // A bucket that may not be listed refuses a missing key. It would refuse store.json too if it had closed,
  // and a web server's own refusal is a page of HTML.
  const bool is_like_a_bucket =
      response.status == 403 && (response.body.empty() || response.body.contains("<Code>AccessDenied<"));
  if (char first = 0; is_like_a_bucket && name != store_info_name) {
    HttpRequest control = request_for(store_info_name);
    control.range = {&first, 1};
    if (client().send(control).status / 100 == 2) return;
  }
  throw Error{describe(name), ": HTTP status ", response.status};
}

std::optional<HttpResponse> HttpStorage::get(const std::string& name, uint64_t offset, std::span<char> into) {
  HttpRequest request = request_for(name);
  request.offset = offset;
  request.range = into;
  HttpResponse response = client().send(request);
  constexpr long past_the_end = 416;
  if (response.status == 200 || response.status == 206 || response.status == past_the_end) return response;
  expect_absent(name, response);
  return std::nullopt;
}

size_t HttpStorage::read(const std::string& name, uint64_t offset, char* into, size_t length) {
  if (length == 0) return 0;
  if (const auto response = get(name, offset, {into, length})) return response->received;
  throw MissingError{describe(name), " is missing"};
}

bool HttpStorage::read_if_unchanged(const std::string& name, const std::string& storage_id, uint64_t offset,
                                    char* into, size_t length) {
  const std::optional<HttpResponse> response = get(name, offset, {into, length});
  return response && response->received == length && unquoted(response->etag) == storage_id;
}

// A HEAD has no body, and so could not tell a missing key from a missing bucket.
std::optional<ObjectInfo> HttpStorage::find(const std::string& name) {
  char first = 0;
  const std::optional<HttpResponse> response = get(name, 0, {&first, 1});
  if (!response) return std::nullopt;
  return ObjectInfo{name, response->object_size, response->modified, unquoted(response->etag)};
}

void HttpStorage::scan(const std::string& /*folder*/, const std::function<void(ObjectInfo)>& /*visit*/) {
  throw Error{location_, ": a web server cannot be listed"};
}

void HttpStorage::refuse_writing() const {
  throw Error{location_, ": a web server can only be read; write to the directory or the bucket behind it"};
}

}  // namespace sf
