#pragma once

#include <random>

#include "support/metadata.hpp"
#include "support/workspace.hpp"

namespace sf::test {

/// Carries out random operations on a store, and on a tree in memory that shares no code with it.
class Model {
 public:
  /// Makes up only metadata that this process can also give to files beside the bundle.
  Model(StoreAddress address, uint64_t seed);

  /// Changes the tree, or tries something that must be refused.
  void change();
  uint64_t pick(uint64_t bound) { return random_() % bound; }
  TxnId head() const;

  struct State {
    Tree tree;
    /// Names with equal numbers are hard links.
    std::map<std::string, uint64_t> nodes;
    MetadataByPath metadata;
  };
  const State& now() const { return now_; }
  const std::map<TxnId, State>& versions() const { return versions_; }
  /// Call this after any other commit.
  void remember() { versions_[head()] = now_; }
  /// Compares content, metadata and hard links.
  static void expect_equal(const Version& version, const State& expected);

 private:
  std::string random_path();
  std::string existing_path();
  std::string random_content();
  Metadata random_metadata(const std::string& content);
  bool can_place(const std::string& path) const;
  void place(const std::string& path, const std::string& content, const Metadata& metadata, uint64_t node);
  void forget(const std::string& path);
  /// Returns how many entries were refused.
  size_t send(const Tree& batch, const MetadataByPath& metadata);
  void write();
  void touch();
  void link();
  void erase();
  void move();
  void restore();

  StoreAddress address_;
  std::mt19937_64 random_;
  bool uses_xattrs_ = false;
  uint64_t next_node_ = 1;
  State now_;
  std::map<TxnId, State> versions_;
};

}  // namespace sf::test
