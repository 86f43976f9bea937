#pragma once

#include "format/layout.hpp"
#include "io/file.hpp"

// Checksums of files in a mirror's directory. No symlink is followed.
namespace sf {

ContentChecksums read_checksums(const File& directory, const std::string& name);
/// Whether the file has those checksums, and zeros between them.
bool has_checksums(const File& directory, const std::string& name, const ContentChecksums& checksums);

}  // namespace sf
