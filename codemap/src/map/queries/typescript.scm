(abstract_class_declaration name: (_) @name) @class.class
(interface_declaration name: (_) @name) @class.interface
(enum_declaration name: (_) @name) @class.enum
(type_alias_declaration name: (_) @name) @class.type

(extends_clause value: [(identifier) (member_expression)] @extends)
(extends_type_clause type: (_) @extends)
(implements_clause (type) @implements)

(function_signature name: (_) @name) @function
(abstract_method_signature name: (_) @name) @function
(interface_body (method_signature name: (_) @name) @function)
(class_body (method_signature name: (_) @name) @function)
(public_field_definition name: (_) @name value: [(arrow_function) (function_expression)]) @function
