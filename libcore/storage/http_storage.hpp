#pragma once

#include "storage/http_client.hpp"
#include "storage/storage.hpp"

namespace sf {

/// A data location that a static web server publishes. It can only be read.
class HttpStorage : public Storage {
 public:
  explicit HttpStorage(std::string url) : location_{std::move(url)} {}

  const std::string& location() const override { return location_; }
  bool is_remote() const override { return true; }
  bool can_list() const override { return false; }

  size_t read(const std::string& name, uint64_t offset, char* into, size_t length) override;
  bool read_if_unchanged(const std::string& name, const std::string& storage_id, uint64_t offset, char* into,
                         size_t length) override;

  std::optional<ObjectInfo> find(const std::string& name) override;
  void scan(const std::string& folder, const std::function<void(ObjectInfo)>& visit) override;

  void prepare() override { refuse_writing(); }
  Claims start_writing() override { refuse_writing(); }
  std::unique_ptr<WriterLock> lock(const Patience& /*patience*/) override { refuse_writing(); }
  std::unique_ptr<Upload> upload() override { refuse_writing(); }
  void remove(const std::string& /*name*/) override { refuse_writing(); }

 protected:
  struct Connection {
    /// Of the location, without a slash at its end.
    std::string url;
    HttpOptions options;
  };
  /// Called once, before the first request.
  virtual Connection connect();
  /// Throws unless the response says for certain that the object is absent.
  virtual void expect_absent(const std::string& name, const HttpResponse& response);

  HttpClient& client();
  HttpRequest request_for(const std::string& name);
  static std::string unquoted(std::string_view etag);

 private:
  /// Nothing if the object is absent.
  std::optional<HttpResponse> get(const std::string& name, uint64_t offset, std::span<char> into);

  [[noreturn]] void refuse_writing() const;

  std::string location_;

  std::mutex mutex_;
  std::string url_;
  std::optional<HttpClient> client_;
};

}  // namespace sf
