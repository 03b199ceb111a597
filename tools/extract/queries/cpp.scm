(function_definition body: (_)) @function
(template_declaration (function_definition body: (_))) @function
(comment) @comment
(raw_string_literal) @string

(class_specifier name: (type_identifier) @CLASS body: (_))
(struct_specifier name: (type_identifier) @CLASS body: (_))
(function_declarator declarator: [(identifier) (field_identifier)] @FUNC)
(function_declarator declarator: (qualified_identifier name: (identifier) @FUNC))
; In a body, `vector<int> sizes(n);` parses as a function's declaration, but is a variable's.
(declaration declarator: (function_declarator declarator: (identifier) @VAR))
(declaration declarator: (identifier) @VAR)
(init_declarator declarator: (identifier) @VAR)
(parameter_declaration declarator: (identifier) @VAR)
(optional_parameter_declaration declarator: (identifier) @VAR)
(for_range_loop declarator: (identifier) @VAR)
(pointer_declarator declarator: (identifier) @VAR)
(array_declarator declarator: (identifier) @VAR)
(reference_declarator (identifier) @VAR)
(variadic_declarator (identifier) @VAR)
(structured_binding_declarator (identifier) @VAR)

[(identifier) (type_identifier) (field_identifier)] @name
(field_expression argument: (_) @owner field: (field_identifier) @foreign (#not-eq? @owner "this"))
(qualified_identifier name: [(identifier) (type_identifier)] @foreign)
(template_type name: (type_identifier) @foreign)
