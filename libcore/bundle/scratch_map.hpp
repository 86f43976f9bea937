#pragma once

#include "bundle/sqlite.hpp"

namespace sf {

/// A map from bytes to bytes that moves to a temporary database when it outgrows its budget.
class ScratchMap {
 public:
  explicit ScratchMap(size_t budget = 16 * MiB) : budget_{budget} {}

  std::optional<std::string> find(const std::string& key);
  void set(const std::string& key, std::string_view value);

 private:
  size_t budget_;
  size_t used_ = 0;
  std::unordered_map<std::string, std::string> recent_;
  std::unique_ptr<Database> spilled_;
};

}  // namespace sf
