// What the bind_*.cpp files share. They and module.cpp are all of the core that knows of Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <optional>

#include "prepare/splitter.hpp"

namespace gutenbpe {

namespace nb = nanobind;
using namespace nb::literals;

void bind_splitter(nb::module_& module);
void bind_training(nb::module_& module);
void bind_resizing(nb::module_& module);
void bind_superwords(nb::module_& module);
void bind_vocabulary(nb::module_& module);
void bind_encoding(nb::module_& module);
void bind_decoding(nb::module_& module);
void bind_copies(nb::module_& module);
void bind_scores(nb::module_& module);

constexpr size_t kWorthReleasingGil = 2048;  // bytes or ids

template <class T>
using ArrayIn = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Before 3.14, Python kills a daemon thread that asks for the GIL while it is exiting, by unwinding
// the stack. That would abort the process, so the thread sleeps until the end instead.
void take_gil_or_park(auto&& take_gil) noexcept {
    try {
        take_gil();
    } catch (...) {
        for (;;) pause();
    }
}

inline void answer_signals() {
    PyGILState_STATE state;
    take_gil_or_park([&] { state = PyGILState_Ensure(); });
    std::optional<nb::python_error> raised;
    if (PyErr_CheckSignals() != 0) raised.emplace();
    PyGILState_Release(state);
    if (raised) throw std::move(*raised);
}

class ReleaseGilFor {
  public:
    explicit ReleaseGilFor(size_t work = SIZE_MAX)
        : state_(work >= kWorthReleasingGil ? PyEval_SaveThread() : nullptr) {}
    ReleaseGilFor(const ReleaseGilFor&) = delete;
    ~ReleaseGilFor() {
        if (state_) take_gil_or_park([&] { PyEval_RestoreThread(state_); });
    }

  private:
    PyThreadState* const state_;
};

inline Bytes view(const nb::bytes& bytes) {
    return {static_cast<const u8*>(bytes.data()), bytes.size()};
}
inline nb::bytes to_python(Bytes bytes) { return nb::bytes(bytes.data(), bytes.size()); }

// Bytes, or a slice of some. They are immutable, so they can be read without the GIL.
inline Bytes view_piece(nb::handle piece) {
    if (!PyMemoryView_Check(piece.ptr())) return view(nb::cast<nb::bytes>(piece));
    if (!nb::isinstance<nb::bytes>(piece.attr("obj")) ||
        !nb::cast<bool>(piece.attr("c_contiguous")))
        throw nb::type_error("a piece is bytes, or a slice of bytes");
    const Py_buffer* buffer = PyMemoryView_GET_BUFFER(piece.ptr());
    return {static_cast<const u8*>(buffer->buf), size_t(buffer->len)};
}

// Pieces of text, and for a custom pattern the lengths of their chunks.
using Pieces = std::vector<nb::object>;
using GivenLengths = std::optional<nb::bytes>;
struct Input {
    std::vector<Bytes> texts;
    size_t bytes = 0;
    std::optional<Lengths> lengths;

    Input(const Pieces& pieces, const GivenLengths& given) {
        for (const nb::object& piece : pieces)
            bytes += texts.emplace_back(view_piece(piece)).size();
        if (given)
            lengths.emplace(static_cast<const u32*>(given->data()), given->size() / sizeof(u32));
    }
    Lengths* given() { return lengths ? &*lengths : nullptr; }
};

}  // namespace gutenbpe
