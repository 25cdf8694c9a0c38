; What JavaScript and TypeScript have in common.

(class_declaration name: (_) @name) @class.class
(variable_declarator name: (identifier) @name value: (class)) @class.class
(assignment_expression right: (class name: (_) @name) @class.class)
(class_body (method_definition name: (_) @name) @function)

(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function

(program
  (_
    (variable_declarator
      name: (identifier) @name
      value: [(arrow_function) (function_expression) (generator_function)]) @function))
(export_statement
  (_
    (variable_declarator
      name: (identifier) @name
      value: [(arrow_function) (function_expression) (generator_function)]) @function))

; exports.parse = function () {}
(program
  (expression_statement
    (assignment_expression
      left: (member_expression property: (_) @name)
      right: [(arrow_function) (function_expression)]) @function))

(object (method_definition) @local)
(arguments (class) @local)

(import_statement) @import
(export_statement source: (_)) @import
(call_expression function: (import) arguments: (arguments . (string))) @import
((call_expression function: (identifier) @_callee arguments: (arguments . (string))) @import
  (#eq? @_callee "require"))
