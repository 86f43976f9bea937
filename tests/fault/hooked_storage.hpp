#pragma once

#include <atomic>
#include <utility>

#include "storage/storage.hpp"

namespace sf::test {

/// A back end whose lock does nothing, and whose writers can be paused while something else happens.
class HookedStorage : public Storage {
 public:
  explicit HookedStorage(const std::string& location) : real_{open_storage(location)} {}

  /// Runs `action` once, before the next object whose name starts with `prefix` is published.
  void before_publishing(std::string prefix, std::function<void()> action) {
    hook_ = {std::move(prefix), std::move(action)};
  }
  /// The next segment is created, and then refused as a repeated request would be.
  bool loses_reply = false;
  std::atomic<int> aggregates_published = 0;
  /// Called before each operation, and once more after one that changes something. Any thread may call it.
  std::function<void()> at_each_step = [] {};

  const std::string& location() const override { return real_->location(); }
  bool is_remote() const override { return real_->is_remote(); }
  size_t read(const std::string& name, uint64_t offset, char* into, size_t length) override {
    at_each_step();
    return real_->read(name, offset, into, length);
  }
  std::optional<ObjectInfo> find(const std::string& name) override {
    at_each_step();
    return real_->find(name);
  }
  void scan(const std::string& folder, const std::function<void(ObjectInfo)>& visit) override {
    at_each_step();
    real_->scan(folder, visit);
  }
  std::vector<std::string> names_after(const std::string& folder, const std::string& name,
                                       size_t enough) override {
    at_each_step();
    return real_->names_after(folder, name, enough);
  }
  void forget() override { real_->forget(); }
  void prepare() override { real_->prepare(); }
  std::unique_ptr<WriterLock> lock(const Patience& /*patience*/) override {
    return std::make_unique<WriterLock>();
  }
  std::unique_ptr<Upload> upload() override { return std::make_unique<HookedUpload>(*this); }
  void remove(const std::string& name) override {
    at_each_step();
    real_->remove(name);
    at_each_step();
  }

 private:
  struct HookedUpload : Upload {
    explicit HookedUpload(HookedStorage& owner) : storage{owner}, real{owner.real_->upload()} {}

    void write(uint64_t offset, std::string_view bytes) override {
      storage.at_each_step();
      real->write(offset, bytes);
    }
    void replace(const std::string& name) override {
      storage.at_each_step();
      real->replace(name);
    }
    File reopen() const override { return real->reopen(); }
    std::string storage_id() const override { return real->storage_id(); }
    bool publish(const std::string& name) override {
      if (name.starts_with(storage.hook_.first) && storage.hook_.second)
        std::exchange(storage.hook_.second, nullptr)();
      if (name.starts_with("aggregates")) ++storage.aggregates_published;
      storage.at_each_step();
      const bool is_published = real->publish(name);
      storage.at_each_step();
      return is_published && !(name.starts_with("log/segments") && std::exchange(storage.loses_reply, false));
    }

    HookedStorage& storage;
    std::unique_ptr<Upload> real;
  };

  std::shared_ptr<Storage> real_;
  std::pair<std::string, std::function<void()>> hook_;
};

}  // namespace sf::test
