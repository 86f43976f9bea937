#pragma once

#include <sys/stat.h>

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/ids.hpp"

namespace sf {

struct Timestamp {
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;

  friend auto operator<=>(Timestamp, Timestamp) = default;
  static Timestamp from(const timespec& time) { return {time.tv_sec, static_cast<uint32_t>(time.tv_nsec)}; }
  timespec to_timespec() const { return {seconds, nanoseconds}; }
  static Timestamp now();
  Timestamp minus(double duration) const;
};

/// What many entries have in common, and the bundle stores once.
struct Attributes {
  uint32_t mode = 0;  ///< with the file type bits
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t device = 0;  ///< major << 32 | minor
  bool linked = false;  ///< the node may have other names
  OriginId origin;      ///< where the content is, if not in this store
  std::string xattrs;   ///< see encode_xattrs

  bool operator==(const Attributes&) const = default;
};

/// Where a symlink leads.
struct LinkTarget {
  std::string path;
};
/// Where an imported file lies at its origin: an encoded Layout.
struct OriginLayout {
  std::string encoded;
};
/// For the extractor: the name under which it has already written this node.
struct FirstName {
  std::string path;
};

/// One name in the tree. All names of a node agree in everything but `path` and `born`.
struct Entry {
  std::string path;
  NodeId id;
  Attributes attributes;
  uint64_t size = 0;
  Timestamp mtime;
  ChunkId chunk;         ///< the whole content, where that is one chunk
  ExtentListId extents;  ///< else its pieces; neither is set for a file that is empty or one hole
  std::variant<std::monostate, LinkTarget, OriginLayout, FirstName> referent;
  uint32_t stamp = 0;  ///< hash of the source's inode number and ctime; 0 if it had none
  TxnId born;          ///< the transaction that wrote this version

  /// The stamp of a directory that was made up for the entries beneath it.
  static constexpr uint32_t implied = 1;
  /// The stamps of a directory that is an operand on a mounted volume, or a mount point. They tell volumes
  /// apart.
  static constexpr uint32_t first_volume_stamp = 2;
  static constexpr uint32_t last_volume_stamp = 4097;

  /// 0 if it has none.
  uint32_t volume_stamp() const {
    return is_directory() && stamp >= first_volume_stamp && stamp <= last_volume_stamp ? stamp : 0;
  }

  /// Each is empty if the entry refers to something else.
  std::string_view target() const {
    const auto* link = std::get_if<LinkTarget>(&referent);
    return link != nullptr ? std::string_view{link->path} : "";
  }
  std::string_view layout() const {
    const auto* layout = std::get_if<OriginLayout>(&referent);
    return layout != nullptr ? std::string_view{layout->encoded} : "";
  }
  /// Also sets the size, which is the target's length.
  void set_target(std::string_view link_target) {
    size = link_target.size();
    referent = LinkTarget{std::string{link_target}};
  }
  /// The log and the bundle keep a target and a layout in one field, and the entry's type tells which it is.
  std::string_view stored_referent() const { return is_symlink() ? target() : layout(); }
  void set_stored_referent(std::string_view stored) {
    if (stored.empty()) {
      referent = std::monostate{};
    } else if (is_symlink()) {
      referent = LinkTarget{std::string{stored}};
    } else {
      referent = OriginLayout{std::string{stored}};
    }
  }

  uint32_t type() const { return attributes.mode & S_IFMT; }
  uint32_t permissions() const { return attributes.mode & 07777; }
  bool is_file() const { return type() == S_IFREG; }
  bool is_directory() const { return type() == S_IFDIR; }
  bool is_symlink() const { return type() == S_IFLNK; }
  bool is_device() const { return type() == S_IFCHR || type() == S_IFBLK; }
  uint32_t device_major() const { return static_cast<uint32_t>(attributes.device >> 32); }
  uint32_t device_minor() const { return static_cast<uint32_t>(attributes.device); }
  void set_device(uint64_t major, uint64_t minor) { attributes.device = major << 32 | minor; }
};

/// A piece of a file. The gaps between pieces are holes.
struct Extent {
  uint64_t offset = 0;
  uint32_t length = 0;
  ChunkId chunk;

  bool operator==(const Extent&) const = default;
};

/// Whether two entries hold the same bytes, as far as their references tell.
bool same_content(const Entry& a, const Entry& b);
/// Whether `stat`, `getfattr` and `cat` would show the same for both.
bool same_state(const Entry& a, const Entry& b);

/// The letter that `find -type` uses, or '?'.
char type_letter(uint32_t mode);
/// The file type bits for such a letter, or 0.
uint32_t type_of_letter(char letter);

using Xattrs = std::vector<std::pair<std::string, std::string>>;
/// Sorted by name, so that equal sets give equal bytes.
std::string encode_xattrs(Xattrs xattrs);
Xattrs decode_xattrs(std::string_view encoded);

}  // namespace sf
