;; The part of the language that is written in itself. Loops are tail calls, since lists may be long.

(define-syntax and
  (syntax-rules ()
    [(and) #t]
    [(and x) x]
    [(and x y ...) (if x (and y ...) #f)]))

(define-syntax or
  (syntax-rules ()
    [(or) #f]
    [(or x) x]
    [(or x y ...) (let ([or-value x]) (if or-value or-value (or y ...)))]))

(define-syntax when
  (syntax-rules ()
    [(when test body ...) (if test (begin body ...) #f)]))

(define-syntax unless
  (syntax-rules ()
    [(unless test body ...) (if test #f (begin body ...))]))

(define-syntax cond
  (syntax-rules (else)
    [(cond) #f]
    [(cond [else body ...]) (begin body ...)]
    [(cond [test] clause ...) (or test (cond clause ...))]
    [(cond [test body ...] clause ...) (if test (begin body ...) (cond clause ...))]))

(define-syntax let*
  (syntax-rules ()
    [(let* () body ...) (let () body ...)]
    [(let* ([name value] binding ...) body ...) (let ([name value]) (let* (binding ...) body ...))]))

(define-syntax letrec
  (syntax-rules ()
    [(letrec ([name value] ...) body ...) (let () (define name value) ... (let () body ...))]))

(define-syntax quasiquote
  (syntax-rules (unquote unquote-splicing #%unquote #%unquote-splicing)
    [(quasiquote (unquote x)) x]
    [(quasiquote (#%unquote x)) x]
    [(quasiquote ((unquote-splicing x) xs ...)) (append x (quasiquote (xs ...)))]
    [(quasiquote ((#%unquote-splicing x) xs ...)) (append x (quasiquote (xs ...)))]
    [(quasiquote (x xs ...)) (cons (quasiquote x) (quasiquote (xs ...)))]
    [(quasiquote x) (quote x)]))

;; Nothing here has an identity apart from its value.
(define eq? equal?)
(define eqv? equal?)

(define (identity x) x)
(define (cadr xs) (car (cdr xs)))
(define (cddr xs) (cdr (cdr xs)))
(define (caddr xs) (car (cddr xs)))

(define (fold f seed xs)
  (if (null? xs) seed (fold f (f (car xs) seed) (cdr xs))))
(define foldl fold)
(define (foldr f seed xs) (fold f seed (reverse xs)))
(define fold-right foldr)
(define (fold-left f seed xs) (fold (lambda (x so-far) (f so-far x)) seed xs))
(define (reduce f empty xs) (if (null? xs) empty (fold f (car xs) (cdr xs))))

(define (map-onto f xs done)
  (if (null? xs) (reverse done) (map-onto f (cdr xs) (cons (f (car xs)) done))))

(define (zip-onto lists done)
  (if (any null? lists) (reverse done) (zip-onto (map-onto cdr lists '()) (cons (map-onto car lists '()) done))))
(define (zip xs . others) (zip-onto (cons xs others) '()))

(define (map f xs . others)
  (if (null? others)
      (map-onto f xs '())
      (map-onto (lambda (row) (apply f row)) (zip-onto (cons xs others) '()) '())))
(define (for-each f xs) (map-onto f xs '()) #t)

(define (filter-onto keep? xs done)
  (if (null? xs) (reverse done) (filter-onto keep? (cdr xs) (if (keep? (car xs)) (cons (car xs) done) done))))
(define (filter keep? xs) (filter-onto keep? xs '()))
(define (remove drop? xs) (filter (lambda (x) (not (drop? x))) xs))
(define (partition keep? xs) (list (filter keep? xs) (remove keep? xs)))
(define (filter-map f xs) (filter identity (map f xs)))
(define (append-map f xs) (concatenate (map f xs)))
(define flat-map append-map)
(define (count counts? xs) (length (filter counts? xs)))

(define (find-tail wanted? xs)
  (cond [(null? xs) #f] [(wanted? (car xs)) xs] [else (find-tail wanted? (cdr xs))]))
(define (find wanted? xs) (let ([tail (find-tail wanted? xs)]) (and tail (car tail))))
(define (member x xs) (find-tail (lambda (other) (equal? x other)) xs))
(define (assoc key entries) (find (lambda (entry) (equal? key (car entry))) entries))
(define (any test xs) (if (null? xs) #f (or (test (car xs)) (any test (cdr xs)))))
(define (every test xs) (not (find-tail (lambda (x) (not (test x))) xs)))

;; These two take their arguments in either order, and a list may be shorter than the number.
(define (take xs n)
  (if (number? xs) (take n xs) (take-onto xs n '())))
(define (take-onto xs n done)
  (if (or (null? xs) (< n 1)) (reverse done) (take-onto (cdr xs) (- n 1) (cons (car xs) done))))
(define (drop xs n)
  (cond [(number? xs) (drop n xs)] [(or (null? xs) (< n 1)) xs] [else (drop (cdr xs) (- n 1))]))
(define (iota n) (range 0 n))

(define (max x . others) (fold (lambda (a b) (if (> a b) a b)) x others))
(define (min x . others) (fold (lambda (a b) (if (< a b) a b)) x others))

(define (merge-onto less? xs ys done)
  (cond
    [(null? xs) (append (reverse done) ys)]
    [(null? ys) (append (reverse done) xs)]
    [(less? (car ys) (car xs)) (merge-onto less? xs (cdr ys) (cons (car ys) done))]
    [else (merge-onto less? (cdr xs) ys (cons (car xs) done))]))
(define (sort xs less?)
  (cond
    [(procedure? xs) (sort less? xs)]
    [(or (null? xs) (null? (cdr xs))) xs]
    [else
     (let ([half (quotient (length xs) 2)])
       (merge-onto less? (sort (take xs half) less?) (sort (list-tail xs half) less?) '()))]))

(define (sort-by key xs) (sort-by-keys (map key xs) xs))
(define (group-by key xs) (group-by-keys (map key xs) xs))
(define (delete-duplicates xs) (map car (group-by-keys xs xs)))
(define remove-duplicates delete-duplicates)

(define string-contains string-contains?)
(define string-split split-many)
(define (string-prefix? prefix text) (starts-with? text prefix))
(define (string-suffix? suffix text) (ends-with? text suffix))
