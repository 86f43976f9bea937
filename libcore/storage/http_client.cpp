#include "storage/http_client.hpp"

// What replaces CURLOPT_REDIR_PROTOCOLS is unknown before libcurl 7.85.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/hash.hpp"
#include "base/shared_library.hpp"

namespace sf {
namespace {

constexpr size_t longest_body = 64 * MiB;

// As SF_LOADED, but for a member without the prefix: curl.h has macros of the full names.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is declared.
#define SF_CURL(name) decltype(&curl_##name) name = library.function<decltype(&curl_##name)>("curl_" #name)

struct Curl {
  Curl() { global_init(CURL_GLOBAL_DEFAULT); }

  SharedLibrary library = load_libcurl();
  SF_CURL(global_init);
  SF_CURL(easy_init);
  SF_CURL(easy_reset);
  SF_CURL(easy_cleanup);
  SF_CURL(easy_setopt);
  SF_CURL(easy_getinfo);
  SF_CURL(easy_perform);
  SF_CURL(easy_strerror);
  SF_CURL(slist_append);
  SF_CURL(slist_free_all);
  SF_CURL(getdate);
  SF_CURL(version_info);
  std::string user_agent = concat("sftools libcurl/", version_info(CURLVERSION_FIRST)->version);
};

const Curl& curl() {
  static const Curl loaded;
  return loaded;
}

bool is_passing(CURLcode code) {
  constexpr std::array passing{
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_WEIRD_SERVER_REPLY, CURLE_HTTP2,
      CURLE_HTTP2_STREAM,         CURLE_PARTIAL_FILE,    CURLE_OPERATION_TIMEDOUT, CURLE_SSL_CONNECT_ERROR,
      CURLE_GOT_NOTHING,          CURLE_SEND_ERROR,      CURLE_RECV_ERROR,         CURLE_SEND_FAIL_REWIND};
  return std::ranges::contains(passing, code);
}

bool is_passing(const HttpResponse& response) {
  // 409 is S3's answer to two conditional writes at once.
  constexpr std::array<long, 7> passing{408, 409, 429, 500, 502, 503, 504};
  const auto says = [&](std::string_view code) {
    return response.body.contains(concat("<Code>", code, '<'));
  };
  return std::ranges::contains(passing, response.status) ||
         (response.status == 400 && (says("RequestTimeout") || says("BadDigest") || says("IncompleteBody")));
}

}  // namespace

/// One attempt at a request.
class HttpClient::Transfer {
 public:
  Transfer(HttpClient& client, const HttpRequest& request) : client_{client}, request_{request} {
    const std::lock_guard lock{client.mutex_};
    if (client.idle_.empty()) client.idle_.push_back(curl().easy_init());
    handle_ = client.idle_.back();
    client.idle_.pop_back();
    if (handle_ == nullptr) throw std::bad_alloc{};
  }
  Transfer(const Transfer&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): curl() throws only when it first loads the library.
  ~Transfer() {
    curl().easy_reset(handle_);
    curl().slist_free_all(headers_);
    const std::lock_guard lock{client_.mutex_};
    client_.idle_.push_back(handle_);
  }

  /// Returns why another attempt is needed, or nothing.
  std::string run() {
    configure_connection();
    configure_request();
    const CURLcode code = curl().easy_perform(handle_);
    if (failure_) std::rethrow_exception(failure_);
    if (code != CURLE_OK && !has_enough_) {
      const std::string cause = message_[0] != '\0' ? message_.data() : curl().easy_strerror(code);
      if (!is_passing(code)) throw Error{request_.name, ": ", cause};
      return cause;
    }
    if (is_passing(response)) return concat("HTTP status ", response.status);
    if (response.status != 206) return {};
    const uint64_t expected = std::min<uint64_t>(
        request_.range.size(), response.object_size - std::min(response.object_size, request_.offset));
    return range_start_ == request_.offset && response.received == expected
               ? ""
               : "the server sent another range than was asked for";
  }

  HttpResponse response;

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl().easy_setopt(handle_, option, value); code != CURLE_OK) {
      throw Error{request_.name, ": libcurl refuses option ", static_cast<int>(option), ": ",
                  curl().easy_strerror(code)};
    }
  }

  void add_header(const std::string& header) {
    curl_slist* longer = curl().slist_append(headers_, header.c_str());
    if (longer == nullptr) throw std::bad_alloc{};
    headers_ = longer;
  }

  void configure_connection() {
    const HttpOptions& options = client_.options_;
    set(CURLOPT_ERRORBUFFER, message_.data());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_USERAGENT, curl().user_agent.c_str());
    set(CURLOPT_BUFFERSIZE, request_.range.size() > 64 * KiB ? 256L * 1024 : 16L * 1024);
    set(CURLOPT_CONNECTTIMEOUT, 10L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 30L);
    if (!options.ca_bundle.empty()) set(CURLOPT_CAINFO, options.ca_bundle.c_str());
    if (options.sign) {
      for (const std::string& header : options.sign(request_)) add_header(header);
    } else if (options.follows_redirects) {
      set(CURLOPT_FOLLOWLOCATION, 1L);
      set(CURLOPT_MAXREDIRS, 5L);
      const long protocols = CURLPROTO_HTTPS | (request_.url.starts_with("https:") ? 0 : CURLPROTO_HTTP);
      set(CURLOPT_REDIR_PROTOCOLS, protocols);
    }
  }

  void configure_request() {
    set(CURLOPT_URL, request_.url.c_str());
    for (const std::string& header : request_.headers) add_header(header);
    set(CURLOPT_HTTPHEADER, headers_);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_HEADERFUNCTION, &callback<&Transfer::take_header>);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_WRITEFUNCTION, &callback<&Transfer::take_data>);
    if (!request_.range.empty())
      set(CURLOPT_RANGE, concat(request_.offset, '-', request_.offset + request_.range.size() - 1).c_str());
    if (request_.body == nullptr) {
      if (std::string_view{request_.method} != "GET") set(CURLOPT_CUSTOMREQUEST, request_.method);
      return;
    }
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
    // Only for speed, so a libcurl that lacks the option may refuse it.
    curl().easy_setopt(handle_, CURLOPT_UPLOAD_BUFFERSIZE, 512L * 1024);
    set(CURLOPT_READDATA, this);
    set(CURLOPT_READFUNCTION, &callback<&Transfer::give_data>);
    // libcurl starts again by itself if a kept connection turns out dead. If it cannot rewind then,
    // version 8.14 fails every later upload on the handle.
    set(CURLOPT_SEEKDATA, this);
    set(CURLOPT_SEEKFUNCTION, &seek_body);
  }

  /// Exceptions must not pass through C. The result ends a transfer in either direction.
  template <size_t (Transfer::*Step)(char*, size_t)>
  static size_t callback(char* data, size_t size, size_t count, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    try {
      return (self.*Step)(data, size * count);
    } catch (...) {
      self.failure_ = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  static int seek_body(void* context, curl_off_t offset, int origin) {
    if (origin != SEEK_SET) return CURL_SEEKFUNC_CANTSEEK;
    static_cast<Transfer*>(context)->sent_ = static_cast<uint64_t>(offset);
    return CURL_SEEKFUNC_OK;
  }

  size_t take_header(char* data, size_t size) {
    std::string_view value{data, size};
    if (value.starts_with("HTTP/")) {
      response = {};
      take_until(value, ' ');
      parse_number(value.substr(0, 3), response.status);
      return size;
    }
    const std::string name{take_until(value, ':')};
    value = trimmed(value);
    const auto is = [&](const char* known) { return ::strcasecmp(name.c_str(), known) == 0; };
    if (is("etag")) response.etag = value;
    if (is("x-amz-bucket-region")) response.bucket_region = value;
    if (is("last-modified")) response.modified = curl().getdate(std::string{value}.c_str(), nullptr);
    if (is("date")) {
      const std::time_t there = curl().getdate(std::string{value}.c_str(), nullptr);
      if (there >= 0) response.seconds_ahead = std::time(nullptr) - there;
    }
    if (is("content-length") && response.status == 200) parse_number(value, response.object_size);
    if (is("content-range")) {
      take_until(value, ' ');
      parse_number(value.substr(0, value.find('-')), range_start_);
      take_until(value, '/');
      parse_number(value, response.object_size);
    }
    return size;
  }

  size_t take_data(char* data, size_t size) {
    if (request_.range.empty() || response.status / 100 != 2) {
      if (response.body.size() + size > longest_body)
        throw Error{request_.name, ": the answer is longer than ", human_size(longest_body)};
      response.body.append(data, size);
      return size;
    }
    if (response.status != 206 && request_.offset != 0)
      throw Error{request_.name, ": the server does not support range requests"};
    const size_t taken = std::min(size, request_.range.size() - response.received);
    std::copy_n(data, taken, request_.range.data() + response.received);
    response.received += taken;
    has_enough_ = taken < size;
    return taken;
  }

  size_t give_data(char* into, size_t size) {
    const size_t given = request_.body->read_at(sent_, into, size);
    sent_ += given;
    return given;
  }

  HttpClient& client_;
  const HttpRequest& request_;
  CURL* handle_ = nullptr;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> message_{};
  std::exception_ptr failure_;
  uint64_t range_start_ = UINT64_MAX;
  uint64_t sent_ = 0;
  bool has_enough_ = false;
};

// NOLINTNEXTLINE(bugprone-exception-escape): there is a handle only once the library is loaded.
HttpClient::~HttpClient() {
  for (void* handle : idle_) curl().easy_cleanup(handle);
}

HttpResponse HttpClient::send(const HttpRequest& request) {
  constexpr int most_renewals = 2;
  for (int renewals = 0;; ++renewals) {
    const auto began = std::chrono::steady_clock::now();
    HttpResponse response = send_until_answered(request);
    if (!options_.renew || renewals == most_renewals || !options_.renew(response, began)) return response;
  }
}

HttpResponse HttpClient::send_until_answered(const HttpRequest& request) {
  for (unsigned attempt = 1;; ++attempt) {
    std::string fault;
    {
      Transfer transfer{*this, request};
      fault = transfer.run();
      if (fault.empty()) return std::move(transfer.response);
    }
    if (attempt >= options_.attempts)
      throw Error{request.name, ": ", fault, " (", counted(attempt, "attempt"), ')'};
    const uint64_t longest = uint64_t{40} << std::min(attempt, 8U);
    std::this_thread::sleep_for(std::chrono::milliseconds{longest / 2 + random_number() % (longest / 2)});
  }
}

}  // namespace sf
