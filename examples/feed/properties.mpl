;;; Properties of feed.mpl. The last one fails, to show a counterexample.

(defobserver first-pressure
  (waiting :transitions ((rise :when (high (pressure engine)) :next seen)))
  (seen))

(defverify
  (:specification pressure-needs-isolation-open
    (always (globally (implies (high (pressure engine)) (open (position (valve isolation)))))))
  (:specification a-sound-feed-can-fire
    (always (globally (implies (not (broken)) (recoverable (high (pressure engine)))))))
  (:specification no-pressure-without-a-step
    (always (next (waiting first-pressure))))
  (:path (driver primary) latched on)
  (:goal (high (pressure engine)))
  (:top-event (not (recoverable (low (pressure engine)))))
  (:specification likely-faults-leave-the-gauge-true
    (always (globally (implies (brokenproba 3) (= (reading gauge) (pressure engine)))))))
