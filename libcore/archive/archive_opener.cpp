#include "archive/archive_opener.hpp"

#include <unistd.h>

#include "archive/decompression.hpp"
#include "archive/launcher.hpp"
#include "archive/rar_directory.hpp"
#include "archive/tar_header.hpp"
#include "archive/zip_directory.hpp"
#include "base/coding.hpp"

namespace sf {

struct FormatKind {
  // A format has one of these two.
  std::unique_ptr<Format> (*open_stream)(const Reading&, Input&) = nullptr;
  std::unique_ptr<Format> (*open_region)(const Reading&, const Region&) = nullptr;
  /// Members can be appended to replace earlier ones, and each is verified by its own end.
  bool is_appendable = false;
};

namespace {

using namespace std::string_view_literals;

constexpr FormatKind tar_kind{.open_stream = open_tar, .is_appendable = true};
constexpr FormatKind cpio_kind{.open_stream = open_cpio, .is_appendable = true};
constexpr FormatKind zip_kind{.open_region = open_zip, .is_appendable = true};
constexpr FormatKind ar_kind{.open_stream = open_ar};
constexpr FormatKind lha_kind{.open_stream = open_lha};
constexpr FormatKind warc_kind{.open_stream = open_warc};
constexpr FormatKind rar_kind{.open_region = open_rar};
constexpr FormatKind seven_zip_kind{.open_region = open_7z};
constexpr FormatKind cab_kind{.open_region = open_cab};
constexpr FormatKind iso_kind{.open_region = open_iso};
constexpr FormatKind xar_kind{.open_region = open_xar};

constexpr std::string_view seven_zip_magic = "7z\xbc\xaf\x27\x1c";
constexpr std::string_view cab_magic = "MSCF\0\0\0\0"sv;
constexpr size_t iso_magic_offset = 32769;

struct Signature {
  std::string_view magic;
  const FormatKind* kind;
  size_t offset = 0;
};

/// The short ones come last, because the start of an ISO image is free for any use.
constexpr std::array signatures{
    Signature{"PK\3\4", &zip_kind},
    Signature{"PK\5\6", &zip_kind},
    Signature{"PK\7\10", &zip_kind},
    Signature{seven_zip_magic, &seven_zip_kind},
    Signature{rar4_signature, &rar_kind},
    Signature{rar5_signature, &rar_kind},
    Signature{cab_magic, &cab_kind},
    Signature{"xar!", &xar_kind},
    Signature{"!<arch>\n", &ar_kind},
    Signature{"WARC/", &warc_kind},
    Signature{"07070", &cpio_kind},
    Signature{"070727", &cpio_kind},
    Signature{"CD001", &iso_kind, iso_magic_offset},
    Signature{"\xc7\x71", &cpio_kind},
    Signature{"\x71\xc7", &cpio_kind},
    Signature{"-lh", &lha_kind, 2},
    Signature{"-lz", &lha_kind, 2},
};

const FormatKind* kind_at_start_of(Input& input) {
  // A tar starts with a name, which can look like anything.
  if (TarHeader::is_at_start_of(input.peek(tar_block_size))) return &tar_kind;
  for (const auto& [magic, kind, offset] : signatures) {
    const std::string_view head = input.peek(offset + magic.size());
    if (head.size() > offset && head.substr(offset).starts_with(magic)) return kind;
  }
  return leading_zero_blocks(input.peek(tar_block_size)) > 0 ? &tar_kind : nullptr;
}

/// This looks past the signature, which the code of a self-extractor holds too.
const FormatKind* embedded_kind(std::string_view bytes, bool follows_program) {
  if (starts_with_zip_member(bytes)) return &zip_kind;
  if (!follows_program || bytes.size() < 32) return nullptr;
  if (starts_with_rar(bytes)) return &rar_kind;
  if (bytes.starts_with(seven_zip_magic) && crc_of(bytes.substr(12, 20)) == load<uint32_t>(&bytes[8]))
    return &seven_zip_kind;
  constexpr std::string_view cab_version = "\3\1";
  return bytes.starts_with(cab_magic) && bytes.substr(24).starts_with(cab_version) ? &cab_kind : nullptr;
}

}  // namespace

std::unique_ptr<Format> ArchiveOpener::open(const Reading& reading) {
  is_seekable_ = S_ISREG(file_.status().st_mode) && ::lseek(file_.descriptor(), 0, SEEK_CUR) == 0;
  input_ = read_blocks(file_);
  kind_ = unwrap();
  const std::optional<Region> embedded =
      kind_ == nullptr ? std::optional{find_after_launcher()} : std::nullopt;
  // A checksum that covers several members comes after the first of them.
  if (!kind_->is_appendable || (is_compressed_ && kind_->open_stream != nullptr))
    reading.sink.hold_until_end();
  if (kind_->open_stream != nullptr) return kind_->open_stream(reading, *input_);
  return kind_->open_region(reading, embedded ? *embedded : as_region());
}

bool ArchiveOpener::names_are_unique() const {
  return !kind_->is_appendable;
}

const FormatKind* ArchiveOpener::unwrap() {
  // A stream can be made to hold itself.
  constexpr int most_layers = 8;
  for (int layers = 0; layers <= most_layers; ++layers) {
    if (input_->peek(1).empty()) throw Error{"is empty, which no archive is"};
    if (const FormatKind* kind = kind_at_start_of(*input_)) return kind;
    if (!unwrap_layer(input_)) return nullptr;
    is_compressed_ = true;
  }
  throw Error{"has more than ", most_layers, " layers of compression"};
}

Region ArchiveOpener::as_region(uint64_t least) {
  if (is_seekable_ && !is_compressed_) return Region{file_};
  if (!copy_) copy_ = File::temporary();
  std::string_view block;
  for (uint64_t size = copy_.size(); size < least && !(block = input_->next()).empty(); size += block.size())
    copy_.write(block);
  return Region{copy_};
}

Region ArchiveOpener::find_after_launcher() {
  // Without a limit, a stream that is no archive would fill the temporary directory.
  constexpr uint64_t largest_launcher = 256 * MiB;
  const Region front = as_region(largest_launcher).part(0, largest_launcher);
  const bool follows_program = is_program(front.read_up_to(0, 4));
  const std::optional<uint64_t> start = find_start(front, "PR7M", [&](std::string_view bytes) {
    kind_ = embedded_kind(bytes, follows_program);
    return kind_ != nullptr;
  });
  if (!start)
    throw Error{is_last_zip_volume(as_region(0)) ? one_of_several_volumes : "Unrecognized archive format"};
  // The offsets in a zip may count from the launcher's start.
  return without_signature(as_region()).part(kind_ == &zip_kind ? 0 : *start);
}

}  // namespace sf
