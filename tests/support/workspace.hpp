#pragma once

#include <gtest/gtest.h>

#include "check/check.hpp"
#include "compact/compact.hpp"
#include "edit/edit.hpp"
#include "pack/pack.hpp"
#include "tree/version.hpp"

namespace sf::test {

/// Path to content. A directory is "/", and a symlink is "->" and its target.
using Tree = std::map<std::string, std::string>;

/// Bytes that do not compress, and that differ with `seed`.
std::string noise(size_t size, uint64_t seed);

/// Keeps what it is told.
struct Complaints : Observer {
  void skipped(std::string_view path, std::string_view cause) override { add(skips, path, cause); }
  void damaged(std::string_view path, std::string_view cause) override { add(damage, path, cause); }
  void note(std::string_view message) override { add(notes, "", message); }

  std::vector<std::string> skips;
  std::vector<std::string> damage;
  std::vector<std::string> notes;

 private:
  void add(std::vector<std::string>& list, std::string_view path, std::string_view cause) {
    const std::lock_guard lock{mutex_};
    list.push_back(concat(path, ": ", cause));
  }
  std::mutex mutex_;
};

/// Fails the test at any complaint.
struct Strict : Observer {
  void skipped(std::string_view path, std::string_view cause) override {
    ADD_FAILURE() << path << ": " << cause;
  }
  void damaged(std::string_view path, std::string_view cause) override {
    ADD_FAILURE() << path << ": " << cause;
  }
};
Observer& strict();

/// A temporary directory, with a data location in it or, if SFTOOLS_TEST_S3 names one, in a bucket.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  ~Workspace();

  std::string path(std::string_view name) const { return join_path(root_, name); }
  const std::string& data() const { return data_; }
  StoreAddress address(std::string_view bundle = "store.sf") const {
    return {.bundle = path(bundle), .data = data_};
  }
  void write(std::string_view name, std::string_view content) const;

 private:
  std::string root_;
  std::string data_;
};

/// A request that packs the files of `tree` from memory.
PackRequest request_for(Tree tree);
PackReport put(const StoreAddress& address, Tree tree);
void remove(const StoreAddress& address, const std::string& path);
CompactReport compact_now(const StoreAddress& address,
                          const CompactRequest& request = {
                              .threshold = 0, .keep_seconds = 0, .grace_seconds = 0});

/// Throws what keeps a file from being read.
Tree read_tree(const Version& version);
Tree read_tree(const StoreAddress& address, std::string_view version = {});
Tree files_of(Tree tree);
Tree read_directory_tree(const std::string& directory);
void expect_sound(const StoreAddress& address);

}  // namespace sf::test
