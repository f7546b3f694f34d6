"""Runs stock MediaPipe, in an environment of its own, on frames saved as .npy.

python stock_mediapipe.py hand|hands|pose|holistic FRAMES.npy OUT.npz
"""

import sys
import time

import mediapipe as mp
import numpy as np


def main(solution: str, frames_path: str, out_path: str) -> None:
    frames = np.load(frames_path)
    tracker = {
        "hand": lambda: mp.solutions.hands.Hands(max_num_hands=1),
        "hands": lambda: mp.solutions.hands.Hands(max_num_hands=2),
        "pose": lambda: mp.solutions.pose.Pose(smooth_landmarks=False),
        "holistic": mp.solutions.holistic.Holistic,
    }[solution]()
    tracker.process(frames[0])  # loading the networks is not part of a frame's cost
    of_hands = solution.startswith("hand")
    points_px = np.full((len(frames), 2, 21 if of_hands else 33, 2), np.nan)
    started_s = time.process_time()
    for index, frame in enumerate(frames):
        result = tracker.process(frame)
        found = result.multi_hand_landmarks or [] if of_hands else [result.pose_landmarks]
        for place, one in enumerate(filter(None, found[:2])):
            points_px[index, place] = [(p.x * frame.shape[1], p.y * frame.shape[0]) for p in one.landmark]
    np.savez(out_path, points_px=points_px, cpu_s=time.process_time() - started_s)


if __name__ == "__main__":
    main(*sys.argv[1:])
