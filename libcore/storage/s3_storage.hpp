#pragma once

#include <atomic>

#include "storage/aws_keys.hpp"
#include "storage/http_storage.hpp"

namespace sf {

/// A data location under a prefix of a bucket. There is no lock: the conditional create decides between
/// writers.
class S3Storage : public HttpStorage {
 public:
  /// `url` is s3://BUCKET or s3://BUCKET/PREFIX.
  explicit S3Storage(const std::string& url);

  bool can_list() const override { return true; }
  void scan(const std::string& folder, const std::function<void(ObjectInfo)>& visit) override {
    scan_after(folder, "", SIZE_MAX, visit);
  }
  std::vector<std::string> names_after(const std::string& folder, const std::string& name,
                                       size_t enough) override;

  void prepare() override {}
  /// Refuses a server that ignores the condition.
  Claims start_writing() override;
  std::unique_ptr<WriterLock> lock(const Patience& patience) override;
  std::unique_ptr<Upload> upload() override;
  void remove(const std::string& name) override;

 private:
  class ObjectUpload;

  void scan_after(const std::string& folder, const std::string& after, size_t enough,
                  const std::function<void(ObjectInfo)>& visit);
  Connection connect() override;
  void expect_absent(const std::string& name, const HttpResponse& response) override;
  bool has_credentials() const { return keys_ && keys_->exist(); }
  /// The start of a text from the server, or nothing if it quotes the credentials.
  std::string fit_to_show(std::string_view text) const;
  [[noreturn]] void refuse_writing(std::string_view fault) const;
  [[noreturn]] void fail(const std::string& name, const HttpResponse& response) const;

  std::string bucket_;
  std::string prefix_;
  std::string bucket_url_;
  std::optional<AwsKeys> keys_;
  std::atomic<bool> honours_conditions_ = false;
};

}  // namespace sf
