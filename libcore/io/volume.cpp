#include "io/volume.hpp"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <memory>

namespace sf {
namespace {

// Those that older kernel headers lack.
constexpr uint32_t bcachefs = 0xca451a4e;
constexpr uint32_t cifs = 0xff534d42;
constexpr uint32_t erofs = 0xe0f5e1e2;
constexpr uint32_t exfat = 0x2011bab0;
constexpr uint32_t fuse = 0x65735546;
constexpr uint32_t jfs = 0x3153464a;
constexpr uint32_t ntfs3 = 0x7366746e;
constexpr uint32_t smb2 = 0xfe534d42;
constexpr uint32_t virtualbox = 0x786f4256;
constexpr uint32_t zfs = 0x2fc12fc1;

constexpr auto local_types = std::to_array<uint32_t>(
    {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC, RAMFS_MAGIC, F2FS_SUPER_MAGIC,
     OVERLAYFS_SUPER_MAGIC, MSDOS_SUPER_MAGIC, bcachefs, exfat, jfs, ntfs3, zfs});
constexpr auto types_that_make_up_metadata =
    std::to_array<uint32_t>({MSDOS_SUPER_MAGIC, ISOFS_SUPER_MAGIC, UDF_SUPER_MAGIC, SQUASHFS_MAGIC,
                             V9FS_MAGIC, cifs, erofs, exfat, fuse, smb2, virtualbox});

}  // namespace

VolumeTraits VolumeTraits::of(const File& file) {
  struct statfs volume{};
  if (::fstatfs(file.descriptor(), &volume) != 0) return {.has_own_metadata = false};
  const auto type = static_cast<uint32_t>(volume.f_type);
  return {!std::ranges::contains(types_that_make_up_metadata, type), std::ranges::contains(local_types, type),
          type == fuse};
}

std::vector<MountedVolume> mounted_volumes() {
  std::vector<MountedVolume> volumes;
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent("/proc/self/mounts", "re"), ::endmntent};
  mntent mount{};
  std::array<char, 16384> text;
  while (table && ::getmntent_r(table.get(), &mount, text.data(), text.size()) != nullptr)
    volumes.push_back({mount.mnt_fsname, mount.mnt_dir, mount.mnt_type});
  return volumes;
}

}  // namespace sf
