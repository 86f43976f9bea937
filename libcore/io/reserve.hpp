#pragma once

#include "io/disk.hpp"

namespace sf {

/// Room that is set aside on a disk, for the commits that free space once it is full.
class Reserve {
 public:
  struct Size {
    /// What is kept on a disk with plenty of room.
    uint64_t least = 0;
    /// What is kept once the disk is getting full, up to an eighth of the disk.
    uint64_t most = 0;
  };

  /// Spare inodes are kept in `spare_folder`, if that is given and exists.
  Reserve(Disk& disk, std::string path, std::string spare_folder = "")
      : disk_{disk}, path_{std::move(path)}, spare_folder_{std::move(spare_folder)} {}

  /// Takes as much of it as there is room for.
  void keep(Size size, const Access& access);
  /// Returns whether there was anything to give up.
  bool release();

 private:
  uint64_t wanted(Size size, uint64_t held) const;
  std::string spare_inode(int number) const;

  Disk& disk_;
  std::string path_;
  std::string spare_folder_;
};

}  // namespace sf
