#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "io/file.hpp"

namespace sf {

struct HttpRequest {
  const char* method = "GET";
  std::string url;
  /// What errors call the object.
  std::string name;
  std::vector<std::string> headers;
  /// If not empty, the bytes from `offset` on are asked for and put here.
  std::span<char> range;
  uint64_t offset = 0;
  const File* body = nullptr;
};

struct HttpResponse {
  long status = 0;
  /// Of the range.
  size_t received = 0;
  /// Anything but a range.
  std::string body;
  uint64_t object_size = 0;
  int64_t modified = 0;
  std::string etag;
  std::string bucket_region;
  /// How far this machine's clock is ahead of the server's; 0 if the server does not tell its time.
  int64_t seconds_ahead = 0;
};

struct HttpOptions {
  /// Gives the headers that sign a request. Each attempt calls it, since a signature grows old. Signed
  /// requests are never redirected.
  std::function<std::vector<std::string>(const HttpRequest&)> sign;
  /// Given a refusal and when its request began, tells whether `sign` now has other keys that are worth a
  /// try.
  std::function<bool(const HttpResponse&, std::chrono::steady_clock::time_point)> renew;
  std::string ca_bundle;
  bool follows_redirects = false;
  unsigned attempts = 8;
};

/// Sends requests over connections that it keeps. Safe to use from several threads.
class HttpClient {
 public:
  explicit HttpClient(HttpOptions options) : options_{std::move(options)} {}
  HttpClient(const HttpClient&) = delete;
  ~HttpClient();

  /// Tries again, with back-off, after a broken connection or a passing fault. Throws once attempts run out.
  HttpResponse send(const HttpRequest& request);

 private:
  class Transfer;
  HttpResponse send_until_answered(const HttpRequest& request);

  HttpOptions options_;
  std::mutex mutex_;
  std::vector<void*> idle_;
};

}  // namespace sf
