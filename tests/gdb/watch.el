;; Has Emacs's gdb-mi watch `cube' and unfold it, then prints what its watch window would hold.
(require 'gdb-mi)
(require 'speedbar)

;; A batch Emacs has no frame to draw the window in.
(dolist (drawing '(speedbar speedbar-change-initial-expansion-list gdb-speedbar-update))
  (fset drawing #'ignore))

;; As docs/ides.md advises.
(advice-add 'gdb-input :before-until
            (lambda (command &rest _) (string-match-p "\\`-var-update var[0-9]+\\." command)))

(defun await (ready)
  (with-timeout (60 (error "gdb-mi stalled: %s" (with-current-buffer gud-comint-buffer
                                                   (buffer-string))))
    (while (not (funcall ready))
      (accept-process-output nil 0.1))))

(defun unfold (name child)
  (gdb-var-list-children name)
  (await (lambda () (assoc (concat name "." child) gdb-var-list))))

(gdb (getenv "GDB_COMMAND"))
(await (lambda () (not gdb-first-prompt)))
(gud-call (concat "break " (getenv "STOP")))
(gud-call "run")
(await (lambda () (equal gdb-selected-frame "explore")))

(cl-letf (((symbol-function 'completing-read) (lambda (&rest _) "cube")))
  (gud-watch t))
(await (lambda () gdb-var-list))
(unfold "var1" "[1]")
(unfold "var1.[1]" "[2]")
(unfold "var1.[1].[2]" "[3]")
(dolist (variable gdb-var-list)
  (princ (format "%s = %s\n" (nth 0 variable) (nth 4 variable))))
