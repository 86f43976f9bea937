#pragma once

#include <set>

#include "base/shared_cache.hpp"
#include "io/disk.hpp"
#include "storage/storage.hpp"

namespace sf {

/// A data location in a local or network file system.
class DirectoryStorage : public Storage {
 public:
  DirectoryStorage(std::string root, const DirectoryOptions& options);

  const std::string& location() const override { return root_; }
  bool is_remote() const override { return false; }

  bool claims_reach_all() const override;
  std::optional<Access> access() const override;

  size_t read(const std::string& name, uint64_t offset, char* into, size_t length) override;
  void prefetch(const std::string& name, uint64_t offset, uint64_t length) override;
  std::optional<ObjectInfo> find(const std::string& name) override;
  void scan(const std::string& folder, const std::function<void(ObjectInfo)>& visit) override;
  std::vector<std::string> names_after(const std::string& folder, const std::string& name,
                                       size_t enough) override;
  void forget() override { open_files_.clear(); }

  void check_unused() override;
  void prepare() override;
  Claims start_writing() override;
  std::unique_ptr<WriterLock> lock(const Patience& patience) override;
  std::unique_ptr<Upload> upload() override;
  std::unique_ptr<Upload> upload_to_spare(const std::string& directory) override;
  void bring_home(const std::string& name) override;
  void sync(const std::string& folder) override;
  void remove(const std::string& name) override;
  void keep_reserve(Reserve::Size size) override { reserve_.keep(size, access_for_new_files()); }
  bool release_reserve() override { return reserve_.release(); }

 private:
  class FileUpload;
  class SpareUpload;

  std::string path_of(std::string_view name) const;
  std::shared_ptr<const File> open(const std::string& name);
  void make_folder(std::string_view folder);
  /// Empty unless the object is in a spare directory.
  std::string spare_path_of(const std::string& name) const;
  Access access_for_new_files() const { return access().value_or(Access{sharing_}); }
  void visit_uploads(const std::function<void(const std::string&, const struct stat&)>& visit) const;
  bool is_own_beginning(const File& root, const std::string& name) const;

  std::string root_;
  Disk& disk_;
  Sharing sharing_;
  Reserve reserve_;
  SharedCache<std::string, File> open_files_;
  std::mutex mutex_;
  std::set<std::string, std::less<>> durable_folders_;
};

}  // namespace sf
