#pragma once

#include <filesystem>
#include <vector>

#include "core/verdicts/floor.hpp"
#include "core/verdicts/model_reference.hpp"

namespace fleetvet::formats {

/// The `floors` list of a YAML file such as data/gpu-floors.yaml. Throws `Error` with file and line.
[[nodiscard]] std::vector<Floor> load_floors(const std::filesystem::path& file);

/// A buyer's spec: the same, with at least one line, and in which `model`, `unit` and `source` are optional.
[[nodiscard]] std::vector<Floor> load_spec(const std::filesystem::path& file);

/// Reads the list `references` of a file like data/gpu-references.yaml. Throws `Error` with file and line.
[[nodiscard]] std::vector<ModelReference> load_references(const std::filesystem::path& file);

}  // namespace fleetvet::formats
