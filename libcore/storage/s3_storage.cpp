#include "storage/s3_storage.hpp"

#define OPENSSL_API_COMPAT 10101
#include <openssl/md5.h>
#include <openssl/opensslv.h>

#include <ctime>
#include <pugixml.hpp>

#include "base/base64.hpp"
#include "base/buffer.hpp"
#include "base/entry_path.hpp"
#include "storage/aws_config.hpp"
#include "storage/shared_library.hpp"

namespace sf {
namespace {

constexpr long precondition_failed = 412;
constexpr const char* probe_name = "lock";

std::string content_md5(const File& file) {
  static const std::string name = concat("libcrypto.so.", OPENSSL_SHLIB_VERSION);
  static const SharedLibrary crypto{name.c_str()};
  const auto update = crypto.function<decltype(&MD5_Update)>("MD5_Update");
  MD5_CTX context;
  crypto.function<decltype(&MD5_Init)>("MD5_Init")(&context);
  Buffer block;
  block.resize(256 * KiB);
  for (uint64_t offset = 0, size = file.size(); offset < size; offset += block.size()) {
    update(&context, block.data(), file.read_at(offset, block.data(), block.size()));
  }
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  crypto.function<decltype(&MD5_Final)>("MD5_Final")(reinterpret_cast<unsigned char*>(digest.data()),
                                                     &context);
  return to_base64(digest);
}

std::string url_decode(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = text[at] == '+' ? ' ' : text[at];
    if (byte == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ec == std::errc{})
      at += 2;
    plain += static_cast<char>(byte);
  }
  return plain;
}

int64_t parse_iso_time(const char* text) {
  std::tm parts{};
  return ::strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) != nullptr ? ::timegm(&parts) : -1;
}

std::string error_field(const HttpResponse& response, const char* field) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  return document.child("Error").child_value(field);
}

}  // namespace

/// Gathered in a temporary file, since the request needs its size and may have to be sent again.
class S3Storage::ObjectUpload : public Upload {
 public:
  explicit ObjectUpload(S3Storage& storage) : storage_{storage} {}

  void write(uint64_t offset, std::string_view bytes) override { file_.write_at(offset, bytes); }
  bool publish(const std::string& name) override { return put(name, true); }
  void replace(const std::string& name) override { put(name, false); }
  std::string tag() const override { return etag_; }

 private:
  bool put(const std::string& name, bool only_if_free) {
    HttpRequest request = storage_.request_for(name);
    request.method = "PUT";
    request.body = &file_;
    request.headers.push_back("Content-MD5: " + content_md5(file_));
    if (only_if_free) request.headers.emplace_back("If-None-Match: *");
    const HttpResponse response = storage_.client().send(request);
    if (only_if_free && response.status == precondition_failed) return false;
    if (response.status != 200) storage_.fail(name, response);
    etag_ = unquoted(response.etag);
    return true;
  }

  S3Storage& storage_;
  File file_ = File::temporary();
  std::string etag_;
};

S3Storage::S3Storage(const std::string& url, CacheOptions cache) : HttpStorage{url, std::move(cache)} {
  std::string_view rest = std::string_view{url}.substr(std::string_view{"s3://"}.size());
  bucket_ = take_name(rest);
  prefix_ = rest;
  // A bundle can name the bucket, and the name becomes part of a URL that credentials are sent to.
  if (!is_valid_name(bucket_) || url_encode(bucket_, false) != bucket_ ||
      !(prefix_.empty() || is_normal_path(prefix_))) {
    throw UsageError{url, ": is not of the form s3://BUCKET/PREFIX"};
  }
}

HttpStorage::Connection S3Storage::connect() {
  AwsConfig config = load_aws_config();
  has_credentials_ = !config.http.access_key.empty();
  const std::string& region = config.http.region;
  const std::string amazon =
      concat("s3.", region, region.starts_with("cn-") ? ".amazonaws.com.cn" : ".amazonaws.com");
  // Amazon's certificate covers one label before its name.
  const bool fits_host =
      bucket_.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  if (!config.endpoint.empty()) {
    bucket_url_ = concat(config.endpoint, '/', bucket_);
  } else {
    bucket_url_ =
        fits_host ? concat("https://", bucket_, '.', amazon) : concat("https://", amazon, '/', bucket_);
  }
  return {join_path(bucket_url_, url_encode(prefix_, true)), std::move(config.http)};
}

void S3Storage::fail(const std::string& name, const HttpResponse& response) const {
  std::string cause = concat("HTTP status ", response.status);
  if (const std::string code = error_field(response, "Code"); !code.empty())
    cause += concat(' ', code.substr(0, 64));
  // Servers quote the request's credentials in some messages.
  const bool is_about_credentials =
      response.status == 400 || response.status == 401 || response.status == 403;
  if (const std::string message = error_field(response, "Message"); !message.empty() && !is_about_credentials)
    cause += concat(": ", message.substr(0, 200));
  if (response.status == 403 && !has_credentials_) cause += "; no AWS credentials are configured";
  if (response.status != 403 && response.status != 404 && !response.bucket_region.empty())
    cause += concat("; the bucket's AWS_REGION is ", response.bucket_region);
  throw Error{describe(name), ": ", cause, " (at ", bucket_url_, ')'};
}

void S3Storage::expect_absent(const std::string& name, const HttpResponse& response) {
  if (response.status != 404 || error_field(response, "Code") != "NoSuchKey") fail(name, response);
}

std::vector<std::string> S3Storage::names_after(const std::string& folder, const std::string& name) {
  std::vector<std::string> names;
  scan_after(folder, name, [&](ObjectInfo object) { names.push_back(std::move(object.name)); });
  return names;
}

void S3Storage::scan_after(const std::string& folder, const std::string& after,
                           const std::function<void(ObjectInfo)>& visit) {
  HttpClient& connection = client();
  std::string prefix = join_path(prefix_, folder);
  if (!prefix.empty()) prefix += '/';
  const std::string start = after.empty() ? "" : "&start-after=" + url_encode(prefix + after, false);
  std::string token;
  do {
    // The signature needs the query in sorted order.
    const std::string resume =
        token.empty() ? "" : concat("continuation-token=", url_encode(token, false), '&');
    const HttpResponse response = connection.send(
        {.url = concat(bucket_url_, "/?", resume,
                       "encoding-type=url&list-type=2&prefix=", url_encode(prefix, false), start),
         .name = describe(folder)});
    if (response.status != 200) fail(folder, response);
    const auto expect = [&](bool holds) {
      if (!holds) throw Error{describe(folder), ": the server's listing is malformed or incomplete"};
    };
    pugi::xml_document document;
    expect(document.load_buffer(response.body.data(), response.body.size(),
                                pugi::parse_default | pugi::parse_ws_pcdata_single));
    const pugi::xml_node result = document.child("ListBucketResult");
    const std::string_view truncated = result.child_value("IsTruncated");
    const std::string previous =
        std::exchange(token, truncated == "true" ? result.child_value("NextContinuationToken") : "");
    expect(truncated == "false" || (!token.empty() && token != previous));
    const bool is_encoded = std::string_view{result.child_value("EncodingType")} == "url";
    for (const pugi::xml_node object : result.children("Contents")) {
      const std::string key = is_encoded ? url_decode(object.child_value("Key")) : object.child_value("Key");
      ObjectInfo info{key.substr(std::min(prefix.size(), key.size())), 0,
                      parse_iso_time(object.child_value("LastModified")),
                      unquoted(object.child_value("ETag"))};
      expect(key.starts_with(prefix) && parse_number(object.child_value("Size"), info.size) &&
             info.modified >= 0);
      visit(std::move(info));
    }
  } while (!token.empty());
}

std::unique_ptr<WriterLock> S3Storage::lock(double /*seconds*/) {
  // The second create of one name must fail, and once the name is there, so must the first.
  if (ObjectUpload probe{*this};
      !honours_conditions_ && probe.publish(probe_name) && probe.publish(probe_name)) {
    throw Error{location(),
                ": the server ignores If-None-Match, so writers could overwrite each other's commits; it can "
                "only be read"};
  }
  honours_conditions_ = true;
  return std::make_unique<WriterLock>();
}

std::unique_ptr<Upload> S3Storage::upload() {
  return std::make_unique<ObjectUpload>(*this);
}

void S3Storage::remove(const std::string& name) {
  HttpRequest request = request_for(name);
  request.method = "DELETE";
  if (const HttpResponse response = client().send(request); response.status / 100 != 2)
    expect_absent(name, response);
}

}  // namespace sf
