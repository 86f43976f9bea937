#pragma once

#include <exception>
#include <string>

#include "base/ids.hpp"

namespace sf {

/// What the kernel knows a node by. Its low bits are the node's id. The rest changes when another writer
/// changes the node, so that a file that is open goes on being the version that was opened.
struct Handle {
  static constexpr unsigned id_bits = 40;
  uint64_t value = root_node.value;

  NodeId id() const { return {value & ((uint64_t{1} << id_bits) - 1)}; }
  uint64_t generation() const { return value >> id_bits; }
};

/// An error that the kernel is given as it is, and that needs no log.
struct Refusal : std::exception {
  explicit Refusal(int error_number) : code{error_number} {}
  int code;
};

/// What the kernel must forget: a name in a directory, or with no name, a node's attributes.
struct Staleness {
  Handle node;
  std::string name;
};

}  // namespace sf
