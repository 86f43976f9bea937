#include "storage/s3_storage.hpp"

#include <algorithm>
#include <ctime>
#include <pugixml.hpp>

#include "base/base64.hpp"
#include "base/entry_path.hpp"
#include "base/hash.hpp"
#include "base/iso_time.hpp"
#include "storage/aws_config.hpp"
#include "storage/request_digests.hpp"
#include "storage/url.hpp"

namespace sf {
namespace {

constexpr long precondition_failed = 412;
constexpr long not_implemented = 501;

/// In a listing, a plus stands for a space.
std::string decode_key(std::string key) {
  std::ranges::replace(key, '+', ' ');
  return url_decode(key);
}

std::string error_field(const HttpResponse& response, const char* field) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  return document.child("Error").child_value(field);
}

/// Amazon has the first two codes for keys that have run out, and other servers the rest.
bool may_have_expired(const HttpResponse& response) {
  constexpr std::array<std::string_view, 6> codes{"ExpiredToken",   "TokenRefreshRequired", "InvalidToken",
                                                  "InvalidTokenId", "InvalidAccessKeyId",   "AccessDenied"};
  return response.status >= 400 && response.status <= 403 &&
         std::ranges::contains(codes, error_field(response, "Code"));
}

// The time is not taken from the server instead: compaction compares this clock with the times of objects.
std::string clock_advice(const HttpResponse& response) {
  constexpr int64_t harmless_minutes = 4;
  const int64_t minutes = (std::abs(response.seconds_ahead) + 30) / 60;
  if (minutes <= harmless_minutes) return "";
  return concat("; this machine's clock is ", minutes, " minutes ",
                response.seconds_ahead > 0 ? "ahead of" : "behind",
                " the server's, and signed requests need the right time");
}

}  // namespace

/// Gathered in a temporary file, since the request needs its size and may have to be sent again.
class S3Storage::ObjectUpload : public Upload {
 public:
  explicit ObjectUpload(S3Storage& storage) : storage_{storage} {}

  void write(uint64_t offset, std::string_view bytes) override { file_.write_at(offset, bytes); }
  File reopen() const override { return File::duplicate(file_.descriptor(), file_.name()); }
  bool publish(const std::string& name) override { return put(name, true); }
  void replace(const std::string& name) override { put(name, false); }
  std::string storage_id() const override { return etag_; }

 private:
  bool put(const std::string& name, bool only_if_free) {
    if (file_.size() > largest_object)
      throw Error{storage_.describe(name), ": would have ", human_size(file_.size()),
                  ", more than the 5 GB that one PUT takes"};
    HttpRequest request = storage_.request_for(name);
    request.method = "PUT";
    request.body = &file_;
    request.headers.push_back("Content-MD5: " + to_base64(md5(file_)));
    if (only_if_free) request.headers.emplace_back("If-None-Match: *");
    const HttpResponse response = storage_.client().send(request);
    if (only_if_free && response.status == precondition_failed) return false;
    if (only_if_free && response.status == not_implemented) storage_.refuse_writing("does not implement");
    if (response.status != 200) storage_.fail(name, response);
    etag_ = unquoted(response.etag);
    return true;
  }

  S3Storage& storage_;
  File file_ = File::temporary();
  std::string etag_;
};

S3Storage::S3Storage(const std::string& url) : HttpStorage{url} {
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
  const AwsProfile profile = AwsProfile::read();
  AwsConfig config{profile};
  if (keys_.emplace(profile).exist()) {
    config.http.sign = [&keys = *keys_, region = config.region](const HttpRequest& request) {
      const AwsCredentials current = keys.current();
      return signature_headers(request, current, region, std::time(nullptr));
    };
    config.http.renew = [&keys = *keys_](const HttpResponse& response, AwsKeys::Clock::time_point began) {
      return may_have_expired(response) && keys.renew(began);
    };
  }
  bucket_url_ = config.url_of(bucket_);
  return {join_path(bucket_url_, url_encode(prefix_, true)), std::move(config.http)};
}

std::string S3Storage::fit_to_show(std::string_view text) const {
  return keys_ && keys_->are_quoted_in(text) ? "" : std::string{text.substr(0, 200)};
}

void S3Storage::fail(const std::string& name, const HttpResponse& response) const {
  std::string cause = concat("HTTP status ", response.status);
  const std::string code = fit_to_show(error_field(response, "Code"));
  if (!code.empty()) cause += concat(' ', code);
  // These messages may quote the request's credentials in any encoding.
  const bool is_about_credentials =
      response.status == 400 || response.status == 401 || response.status == 403;
  if (const std::string message = fit_to_show(error_field(response, "Message"));
      !message.empty() && !is_about_credentials)
    cause += concat(": ", message);
  if (is_about_credentials && has_credentials()) cause += clock_advice(response);
  if (code == "ExpiredToken") cause += "; the credentials have expired, and no newer ones were found";
  if (response.status == 403 && !has_credentials()) cause += "; no AWS credentials are configured";
  if (const std::string region = fit_to_show(response.bucket_region);
      response.status != 403 && response.status != 404 && !region.empty())
    cause += concat("; the bucket's AWS_REGION is ", region);
  throw Error{describe(name), ": ", cause, " (at ", bucket_url_, ')'};
}

void S3Storage::expect_absent(const std::string& name, const HttpResponse& response) {
  if (response.status != 404 || error_field(response, "Code") != "NoSuchKey") fail(name, response);
}

std::vector<std::string> S3Storage::names_after(const std::string& folder, const std::string& name,
                                                size_t enough) {
  std::vector<std::string> names;
  scan_after(folder, name, enough, [&](ObjectInfo object) { names.push_back(std::move(object.name)); });
  return names;
}

void S3Storage::scan_after(const std::string& folder, const std::string& after, size_t enough,
                           const std::function<void(ObjectInfo)>& visit) {
  HttpClient& connection = client();
  std::string prefix = join_path(prefix_, folder);
  if (!prefix.empty()) prefix += '/';
  const std::string start = after.empty() ? "" : "&start-after=" + url_encode(prefix + after, false);
  std::string token;
  do {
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
      const std::string key = is_encoded ? decode_key(object.child_value("Key")) : object.child_value("Key");
      ObjectInfo info{key.substr(std::min(prefix.size(), key.size())), 0,
                      parse_iso_time(object.child_value("LastModified")).value_or(-1),
                      unquoted(object.child_value("ETag"))};
      expect(key.starts_with(prefix) && parse_number(object.child_value("Size"), info.size) &&
             info.modified >= 0);
      visit(std::move(info));
      enough -= static_cast<size_t>(enough > 0);
    }
  } while (!token.empty() && enough > 0);
}

void S3Storage::refuse_writing(std::string_view fault) const {
  throw Error{location(), ": the server ", fault,
              " If-None-Match, so writers could overwrite each other's commits; it can only be read"};
}

std::unique_ptr<WriterLock> S3Storage::lock(const Patience& /*patience*/) {
  start_writing();
  return std::make_unique<WriterLock>();
}

Claims S3Storage::start_writing() {
  if (honours_conditions_) return {};
  // Some services allow one write a second to a key, so writers spread over many.
  constexpr uint64_t probe_names = 64;
  const std::string name = concat("probes/", random_number() % probe_names);
  // The second create of one name must fail, and once the name is there, so must the first.
  if (ObjectUpload probe{*this}; probe.publish(name) && probe.publish(name)) refuse_writing("ignores");
  honours_conditions_ = true;
  return {};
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
