;;; A propellant feed. The tank reaches the engine through an isolation valve, and then through
;;; either of two branches. Each valve has a driver and a position switch.
;;;
;;;                          +-- primary --+
;;;     tank -- isolation ---+             +--- engine, with a pressure gauge
;;;                          +-- backup ---+

(defvalues pressure (low high))
(defvalues position (open closed))
(defvalues valve-command (open close no-command))
(defvalues driver-command (on off reset open close no-command))

(defcomponent driver (?name)
  (:inputs ((cmd ?name) :type driver-command))
  (:outputs ((drive ?name) :type valve-command))
  (:background :initial-mode off)
  (off :type :ok-mode
       :model (no-command (drive ?name))
       :transitions ((power-up :when (on (cmd ?name)) :next on)
                     (:otherwise :persist)))
  (on :type :ok-mode
      :model (and (iff (open (cmd ?name)) (open (drive ?name)))
                  (iff (close (cmd ?name)) (close (drive ?name))))
      :transitions ((power-down :when (off (cmd ?name)) :next off)
                    (:otherwise :persist)))
  (latched :type :fault-mode :probability 0.01
           :documentation "Its overcurrent latch has tripped."
           :model (no-command (drive ?name))
           :transitions ((unlatch :when (reset (cmd ?name)) :next off :cost 2)
                         (:otherwise :persist))))

(defcomponent valve (?name)
  (:inputs ((drive ?name) :type valve-command)
           ((inlet ?name) :type pressure))
  (:outputs ((outlet ?name) :type pressure)
            ((position ?name) :type position))
  (:background :initial-mode closed
               :model (if (open (position ?name))
                          (= (outlet ?name) (inlet ?name))
                          (low (outlet ?name))))
  (closed :type :ok-mode
          :model (closed (position ?name))
          :transitions ((opening :when (open (drive ?name)) :next open)
                        (:otherwise :persist)))
  (open :type :ok-mode
        :model (open (position ?name))
        :transitions ((closing :when (close (drive ?name)) :next closed)
                      (:otherwise :persist)))
  (stuck-closed :type :fault-mode :probability 0.001 :model (closed (position ?name)))
  (stuck-open :type :fault-mode :probability 0.0001 :model (open (position ?name))))

(defcomponent switch (?name)
  (:inputs ((sensed ?name) :type position))
  (:outputs ((reading ?name) :type position))
  (working :type :ok-mode :model (= (reading ?name) (sensed ?name)))
  (dead :type :fault-mode :probability 0.001 :model (closed (reading ?name))))

(defcomponent gauge (?name)
  (:inputs ((sensed ?name) :type pressure))
  (:outputs ((reading ?name) :type pressure))
  (working :type :ok-mode :model (= (reading ?name) (sensed ?name)))
  (dead :type :fault-mode :probability 0.001 :model (low (reading ?name))))

(defcomponent tank (?name)
  (:outputs ((outlet ?name) :type pressure))
  (pressurized :type :ok-mode :model (high (outlet ?name)))
  (vented :type :fault-mode :probability 0.00001 :model (low (outlet ?name))))

(defmodule branch (?name)
  (:structure (driver (driver ?name)) (valve (valve ?name)) (switch (switch ?name)))
  (:connections (= (drive (driver ?name)) (drive (valve ?name)))
                (= (position (valve ?name)) (sensed (switch ?name)))))

(defmodule feed ()
  (:outputs ((pressure engine) :type pressure))
  (:structure (tank tank) (branch isolation) (branch primary) (branch backup) (gauge gauge))
  (:connections
   (= (outlet tank) (inlet (valve isolation)))
   (forall ?b in (primary backup) (= (outlet (valve isolation)) (inlet (valve ?b))))
   (iff (high (pressure engine))
        (or (high (outlet (valve primary))) (high (outlet (valve backup)))))
   (= (pressure engine) (sensed gauge))))

(defsystem
  (:structure (feed))
  (:commands (cmd (driver isolation)) (cmd (driver primary)) (cmd (driver backup)))
  (:observables (reading (switch isolation)) (reading (switch primary)) (reading (switch backup))
                (reading gauge)))
