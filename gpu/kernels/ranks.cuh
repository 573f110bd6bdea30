/* A rank filter with a large window of any shape, at a cost that grows with its side and not with its area.
 *
 * A block sorts its tile once, and so gives each cell a rank of its own. A thread then slides a window along AXIS, and
 * keeps a pivot and the count of the window's ranks below it. The result is near the last one, so a short walk along
 * the sorted cells finds it. The walk is from Weiss, "Fast isotropic median filtering" (2025).
 *
 * The stage has a ranking(args). The window comes as RUNS runs along AXIS: five offsets of the first cell, and a
 * length. */
#ifndef HALOD_GPU_KERNELS_RANKS_CUH
#define HALOD_GPU_KERNELS_RANKS_CUH

#include "gpu/kernels/tiles.cuh"

using WindowRun = int16_t[MAX_AXES + 1];

/* Slots from the window's corner. */
struct alignas(4) SlotRun {
    uint16_t first, stop;
};

struct alignas(2 * RANKS_IN_STEP) SlotStep {
    uint16_t slots[RANKS_IN_STEP];
};

/* What a tile keeps in shared memory. */
template <class Key> struct RankedTile {
    int cells, padded = (cells + RANKS_IN_STEP - 1) / RANKS_IN_STEP * RANKS_IN_STEP;

    DEVICE SlotRun &run(int r) const
    {
        return shared<SlotRun>(r);
    }

    DEVICE Key &key(int rank) const
    {
        return shared<Key>(rank, 4 * MOST_WINDOW_RUNS + padded * 4);
    }

    DEVICE uint16_t &slot(int rank) const
    {
        return shared<uint16_t>(rank, 4 * MOST_WINDOW_RUNS);
    }

    /* The slots of RANKS_IN_STEP ranks, in one load. */
    DEVICE SlotStep slots_from(int rank) const
    {
        return shared<SlotStep>(rank / RANKS_IN_STEP, 4 * MOST_WINDOW_RUNS);
    }

    DEVICE uint16_t &rank(int slot) const
    {
        return shared<uint16_t>(slot, 4 * MOST_WINDOW_RUNS + padded * 2);
    }

    DEVICE bool &in_window(int slot_from_corner) const
    {
        return shared<bool>(slot_from_corner, 4 * MOST_WINDOW_RUNS + padded * (sizeof(Key) + 4));
    }

    /* A bitonic sort whose comparators all point one way, so that cells past the end need not exist. */
    DEVICE void sort() const
    {
        ROLLED
        for (int half = 1; half < cells; half *= 2) {
            ROLLED
            for (int distance = half; distance > 0; distance /= 2) {
                int flip = distance == half ? 2 * half - 1 : distance;
                __syncthreads();
                PARTLY_UNROLLED
                for (int pair = threadIdx.x; pair < (cells + distance) / 2; pair += BLOCK_THREADS) {
                    int low = pair + (pair & -distance), high = low ^ flip;
                    if (high >= cells)
                        continue;
                    Key a = key(low), b = key(high);
                    if (b < a) {
                        uint16_t a_slot = slot(low), b_slot = slot(high);
                        key(low) = b, key(high) = a;
                        slot(low) = b_slot, slot(high) = a_slot;
                    }
                }
            }
        }
        __syncthreads();
    }

    /* The first rank of the greatest key. */
    DEVICE int first_missing() const
    {
        int low = 0, high = cells;
        ROLLED
        while (low < high) {
            int middle = (low + high) / 2;
            bool missing = key(middle) == Key(~Key(0));
            low = missing ? low : middle + 1;
            high = missing ? middle : high;
        }
        return low;
    }
};

/* One thread's window. */
template <class Key, int RUNS, int TAPS> struct SlidingWindow {
    const RankedTile<Key> &tile;
    int corner, step, first_missing;
    int pivot = 0, below = 0, missing = 0;

    DEVICE int count_below(int rank) const
    {
        int count = 0;
        ROLLED
        for (int r = 0; r < RUNS; r++) {
            SlotRun run = tile.run(r);
            PARTLY_UNROLLED
            for (int slot = corner + run.first; slot < corner + run.stop; slot += step)
                count += tile.rank(slot) < rank;
        }
        return count;
    }

    /* Bisects until a walk is the cheaper way. */
    DEVICE void start(const Ranking &ranking)
    {
        missing = first_missing < tile.cells ? TAPS - count_below(first_missing) : 0;
        int wanted = ranking.wanted(TAPS, missing);
        ROLLED
        for (int high = tile.padded; high - pivot > TAPS + 2 * RANKS_IN_STEP;) {
            int middle = (pivot + high) / (2 * RANKS_IN_STEP) * RANKS_IN_STEP, count = count_below(middle);
            high = count > wanted ? middle : high;
            pivot = count > wanted ? pivot : middle;
            below = count > wanted ? below : count;
        }
    }

    DEVICE void slide(bool can_miss)
    {
        PARTLY_UNROLLED
        for (int r = 0; r < RUNS; r++) {
            SlotRun run = tile.run(r);
            int leaving = tile.rank(corner + run.first), entering = tile.rank(corner + run.stop);
            below += (entering < pivot) - (leaving < pivot);
            missing += can_miss ? (entering >= first_missing) - (leaving >= first_missing) : 0;
        }
        corner += step;
    }

    /* A bit for each rank of the pivot's step that the window has. */
    DEVICE unsigned held_from_pivot() const
    {
        SlotStep own = tile.slots_from(pivot);
        unsigned held = 0;
        UNROLLED
        for (int i = 0; i < RANKS_IN_STEP; i++)
            held |= unsigned(tile.in_window(lesser(unsigned(own.slots[i] - corner), unsigned(tile.cells)))) << i;
        return held;
    }

    DEVICE Key select(int wanted)
    {
        unsigned held;
        /* One loop for both directions, since a warp takes as long as its longest walk in each loop. */
        ROLLED
        for (;;) {
            bool down = below > wanted;
            pivot -= down ? RANKS_IN_STEP : 0;
            int count = __popc(held = held_from_pivot());
            below -= down ? count : 0;
            if (below <= wanted && wanted < below + count)
                break;
            pivot += down ? 0 : RANKS_IN_STEP;
            below += down ? 0 : count;
        }
        int found = pivot;
        UNROLLED
        for (int i = 0, count = below; i + 1 < RANKS_IN_STEP; i++)
            found += (count += held >> i & 1) <= wanted;
        return tile.key(found);
    }
};

template <class Pass, unsigned AXES, int AXIS, int TAPS, int RUNS>
DEVICE void run_ranks(const launch &args, const WindowRun (&window)[RUNS])
{
    using Stage = typename Pass::Windows::First;
    using Key = typename Stage::In;
    Tile<Pass, AXES, 1> tile(args);
    RankedTile<Key> ranked = {tile.cells};
    int step = tile.stride[AXIS], centre = tile.slot_of({}), lines = 1;
    tile.fill([&](int slot, Key key) {
        ranked.key(slot) = key;
        ranked.slot(slot) = uint16_t(slot);
        ranked.in_window(slot) = false;
    });
    /* No window has the slot past the last cell, nor the ranks past it. */
    if (ranked.cells + int(threadIdx.x) < ranked.padded)
        ranked.slot(ranked.cells + threadIdx.x) = UINT16_MAX;
    if (threadIdx.x == 0)
        ranked.in_window(ranked.cells) = false;
    ranked.sort();
    for (int rank = threadIdx.x; rank < ranked.cells; rank += BLOCK_THREADS)
        ranked.rank(ranked.slot(rank)) = uint16_t(rank);
    for (int r = threadIdx.x; r < RUNS; r += BLOCK_THREADS) {
        int first = centre;
        UNROLLED
        FOR_EACH_AXIS (axis)
            first += window[r][axis] * tile.stride[axis];
        int stop = first + window[r][MAX_AXES] * step;
        ranked.run(r) = {uint16_t(first), uint16_t(stop)};
        for (int slot = first; slot < stop; slot += step)
            ranked.in_window(slot) = true;
    }
    __syncthreads();

    const Ranking ranking = Stage::ranking(args);
    int first_missing = ranking.can_miss ? ranked.first_missing() : ranked.cells;
    UNROLLED
    FOR_EACH_AXIS (axis)
        lines *= axis == AXIS ? 1 : tile.extent[axis];
    int parts = greater(BLOCK_THREADS / lines, 1), length = (tile.extent[AXIS] + parts - 1) / parts;
    ROLLED
    for (int item = threadIdx.x; item < lines * parts; item += BLOCK_THREADS) {
        Offset offset = {};
        int number = item % lines, first = item / lines * length, count = lesser(length, tile.extent[AXIS] - first);
        UNROLLED
        for (int axis = LAST_AXIS; axis >= 0; axis--) {
            if (axis != AXIS && tile.spans(axis)) {
                offset.at[axis] += number % tile.extent[axis];
                number /= tile.extent[axis];
            }
        }
        offset.at[AXIS] += first;
        SlidingWindow<Key, RUNS, TAPS> sliding = {ranked, tile.slot_of(offset) - centre, step, first_missing};
        ROLLED
        for (int n = 0; n < count; n++, offset.at[AXIS]++) {
            if (n == 0)
                sliding.start(ranking);
            else
                sliding.slide(ranking.can_miss);
            int wanted = ranking.wanted(TAPS, sliding.missing);
            Key key = wanted < 0 ? Key(~Key(0)) : sliding.select(wanted);
            Place place = place_at<Pass>(args, tile.index_of(tile.start, offset));
            store(tile.address_from(args.out, tile.start, offset), Stage::apply(args, key, place));
            report_unmarked(args, place);
        }
    }
}

#endif
